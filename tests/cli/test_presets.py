import json

import pytest

from evosift import EvolutionarySelector, make
from evosift.cli import main

QUICK = ["selector.max_evaluations=30", "selector.cv=2", "baselines=false", "n_jobs=1"]


def run(folder, *words):
    main([*words, f"hydra.run.dir={folder}"])
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("name", "data", "candidates"),
    [
        ("eigenfaces", "orl", [359, 360]),
        ("faces_approximate_kl", "orl", [360]),
        ("faces_wavelets", "orl", [16_384]),
        ("ecg_pca", "mitdb", [256]),
        ("ecg_approximate_kl", "mitdb", [256]),
        ("ecg_wavelets", "mitdb", [256]),
    ],
)
def test_the_thesis_presets(name, data, candidates, real_data, tmp_path, capsys):
    result = run(tmp_path, f"experiment={name}", f"dataset.path={real_data / data}", "cv=2", *QUICK)
    assert result["n_candidates"] in candidates
    assert result["search_fitness"] == pytest.approx(
        result["search_score"] - len(result["selected"]) / result["n_candidates"]
    )
    assert result["estimate"]["score"] > 0.5
    assert ("patients overlap" in " ".join(capsys.readouterr().out.split())) == (data == "mitdb")


@pytest.mark.slow
def test_the_inter_patient_preset_tests_on_de_chazals_records(real_data, tmp_path):
    result = run(tmp_path, "experiment=ecg_interpatient", f"dataset.path={real_data / 'mitdb'}", *QUICK)
    assert (result["scoring"], result["n_folds"]) == ("balanced_accuracy", 1)
    # The test records hold so many beats of each class, of which a few lie too near an edge.
    assert {c["label"]: c["rows"] for c in result["classes"]} == pytest.approx(
        {"N": 44_259, "S": 1837, "V": 3221}, rel=1e-3
    )


def test_the_synthetic_presets(tmp_path):
    small = ["dataset.n_blocks=6", "dataset.n_rows=200", "cv=2"]
    fusions = run(tmp_path / "apcc", "experiment=apcc_weak_features", *small, *QUICK)
    assert len(fusions["pairs"]) == 3
    shapes = run(tmp_path / "shapes", "experiment=adaboost_shapes", *QUICK)
    assert shapes["config"]["classifier"]["pool"] == "hyperplanes"
    assert shapes["estimate"]["score"] > 0.6


@pytest.mark.slow
def test_the_search_on_360_eigenfaces_reaches_0_90(real_data):
    faces = make("dataset", "orl", path=real_data / "orl")
    X = make("extractor", "eigenfaces", keep=360).fit_transform(faces.X)
    options = {"search": make("search", "sparse", population=400, patience=40), "max_evaluations": 40_000, "cv": 10}
    fits = [
        EvolutionarySelector("nn", fitness="tradeoff", random_state=seed, **options).fit(X, faces.y)
        for seed in range(3)
    ]
    assert sum(fit.selected_.fitness for fit in fits) / 3 >= 0.90
