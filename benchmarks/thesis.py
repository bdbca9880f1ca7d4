"""Run the thesis's selections from the command line, and print the search's f beside the held-out accuracy.

python benchmarks/thesis.py
"""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from common import data_folder, header, row
from evosift import cross_val_subsets, load_model, make
from evosift.cli import main

FILTERS = [f"C{length:02}" for length in range(6, 31, 6)] + [f"D{length:02}" for length in range(2, 21, 2)]
SMALL = "search.population=100 selector.max_evaluations"
RUNS = [
    "experiment=eigenfaces",
    "experiment=eigenfaces search=sga",
    "experiment=faces_approximate_kl",
    "experiment=faces_wavelets",
    "experiment=ecg_pca",
    "experiment=ecg_approximate_kl",
    "experiment=ecg_approximate_kl dataset.pick=first",
    "experiment=ecg_wavelets search=sga",
    *(f"experiment=ecg_wavelets extractor.wavelet={name}" for name in FILTERS),
    f"experiment=eigenfaces classifier=nfl {SMALL}=8000",
    f"experiment=eigenfaces classifier=nfp {SMALL}=3000",
    f"experiment=ecg_approximate_kl classifier=nfl {SMALL}=1000",
]

if __name__ == "__main__":
    header("Overrides", "Features", "f", "Rescored f: NFL, NFP", "Held-out accuracy")
    for words in RUNS:
        path = data_folder() / ("mitdb" if "ecg" in words else "orl")
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                main([*words.split(), f"dataset.path={path}", "baselines=false", f"hydra.run.dir={folder}"])
            result, model = json.loads((Path(folder) / "result.json").read_text(encoding="utf-8")), load_model(folder)
        size, rescored = len(result["selected"]), ""
        if "approximate_kl" in words and "classifier" not in words:  # As in Tables 5.11 and 5.12.
            options = dict(result["config"]["dataset"])
            data = make("dataset", options.pop("_name_"), **options)
            flats = [make("classifier", "nfl"), make("classifier", "nfp", plane="span")]
            scores = [
                cross_val_subsets(flat, model.features(data.X), data.y, [[True] * size], cv=10)[0] for flat in flats
            ]
            rescored = ", ".join(f"{score - size / result['n_candidates']:.4f}" for score in scores)
        estimate = "{score:.3f} ({low:.3f} to {high:.3f})".format(**result["estimate"])
        row(f"`{words}`", size, f"{result['search_fitness']:.4f}", rescored, estimate)
