"""Run the thesis's selections from the command line, and set the search's f beside the held-out accuracy.

python benchmarks/thesis.py           writes the table of docs/papers.md
python benchmarks/thesis.py --others  prints the other presets, and the 15 filters of the thesis's Table 5.10
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path

from common import data_folder, header, published, row
from evosift import cross_val_subsets, load_model, make
from evosift.cli import main

TABLE_5_10 = {
    "C06": (0.8687, 4),
    "C12": (0.8436, 5),
    "C18": (0.8780, 7),
    "C24": (0.8592, 6),
    "C30": (0.8421, 6),
    "D02": (0.8771, 5),
    "D04": (0.8778, 4),
    "D06": (0.8878, 4),
    "D08": (0.8869, 4),
    "D10": (0.8887, 4),
    "D12": (0.8869, 4),
    "D14": (0.8805, 4),
    "D16": (0.8750, 4),
    "D18": (0.8787, 4),
    "D20": (0.8869, 4),
}
FILTERS = list(TABLE_5_10)
SMALL = "search.population=100 selector.max_evaluations"
# Each preset with its overrides, and what the thesis reports: its f and, in brackets, its number of features.
PUBLISHED = {
    "eigenfaces": "0.872 (18)",
    "eigenfaces search=sga": "0.872 (18)",
    "ecg_approximate_kl": "0.960 (7)",
    "ecg_approximate_kl dataset.pick=first": "0.960 (7)",
}
OTHERS = {
    "faces_approximate_kl": "0.872 (18)",
    "faces_wavelets": "",
    "ecg_pca": "",
    "ecg_wavelets search=sga": "0.889 (4)",
    f"eigenfaces classifier=nfl {SMALL}=8000": "0.945 (18)",
    f"eigenfaces classifier=nfp {SMALL}=3000": "0.932 (18)",
    f"ecg_approximate_kl classifier=nfl {SMALL}=1000": "0.961 (7)",
    **{f"ecg_wavelets extractor.wavelet={name}": f"{f:.3f} ({size})" for name, (f, size) in TABLE_5_10.items()},
}
COLUMNS = "`evosift experiment=`", "Thesis f", "Our f", "Held-out accuracy, 95% interval"


def run(words):
    """Return the content of a run's result.json, and its model."""
    path = data_folder() / ("mitdb" if "ecg" in words else "orl")
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            main([*f"experiment={words}".split(), f"dataset.path={path}", "baselines=false", f"hydra.run.dir={folder}"])
        return json.loads((Path(folder) / "result.json").read_text(encoding="utf-8")), load_model(folder)


def rescored(result, model):
    """Return the f of the selected subset under lines and planes, as in the thesis's Tables 5.11 and 5.12."""
    options, size = dict(result["config"]["dataset"]), len(result["selected"])
    data = make("dataset", options.pop("_name_"), **options)
    flats = [make("classifier", "nfl"), make("classifier", "nfp", plane="span")]
    scores = [cross_val_subsets(flat, model.features(data.X), data.y, [[True] * size], cv=10)[0] for flat in flats]
    return ", ".join(f"{score - size / result['n_candidates']:.3f}" for score in scores)


def cells(words, in_the_thesis, result):
    ours = f"{result['search_fitness']:.3f} ({len(result['selected'])})"
    return f"`{words}`", in_the_thesis, ours, "{score:.3f} ({low:.3f} to {high:.3f})".format(**result["estimate"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", action="store_true")
    if parser.parse_args().others:
        header(*COLUMNS, "Rescored f: NFL, NFP")
        for words, in_the_thesis in {"ecg_approximate_kl": PUBLISHED["ecg_approximate_kl"], **OTHERS}.items():
            result, model = run(words)
            row(*cells(words, in_the_thesis, result), rescored(result, model) if words.endswith("_kl") else "")
    else:
        with published("papers.md", "thesis"):
            header(*COLUMNS)
            for words, in_the_thesis in PUBLISHED.items():
                row(*cells(words, in_the_thesis, run(words)[0]))
