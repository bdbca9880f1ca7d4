"""The content of `result.json`, from which the summary is written too. docs/run-folder.md describes it."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from evosift.data.arrays import plain
from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.execution.files import hand_over, write_whole
from evosift.report.naming import model_text
from evosift.selection.selector import EvolutionarySelector
from evosift.study import Comparison, Curve, Evaluation, Validation
from evosift.study.fold import Final

FORMATS = (1, 2)
"""A result is in format 2 only if it has `confusion_pairs`, so that a reader of format 1 still opens all others."""

MOST_CLASSES_IN_A_MATRIX = 256
"""With more, the confusion matrix is nearly all zeros, and only the pairs of classes that occur are written."""

RESULT = "result.json"
_PACKAGES = ("evosift", "deap", "hydra-core", "numba", "numpy", "pandas", "PyWavelets", "scikit-learn", "scipy")

Document = dict[str, Any]


def describe_dataset(dataset: Dataset) -> Document:
    return {
        "n_samples": dataset.X.shape[0],
        "n_features": dataset.X.shape[1],
        "n_classes": len(np.unique(dataset.y)) if dataset.task == "classification" else None,
        "n_groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "kind": dataset.kind,
        "fingerprint": dataset.fingerprint(),
        "target": dataset.target_name,
        "notes": dataset.notes,
    }


def final_of(evaluation: Evaluation) -> Final:
    """Return the final fit of an evaluation of a selector."""
    if evaluation.final is None or evaluation.final.selection is None:
        raise InputError("The evaluation holds no final selection: evaluate a selector, with refit=True.")
    return evaluation.final


def search_of(evaluation: Evaluation) -> EvolutionarySelector | None:
    """Return the fitted selector of the final fit, if it is evosift's and so has a search to tell of."""
    selector = final_of(evaluation).selector
    return selector if isinstance(selector, EvolutionarySelector) else None


def _describe_search(selector: EvolutionarySelector) -> Document:
    return {
        "search_score": selector.search_score_,
        "search_cross_validated": selector.cross_validated_,
        "search_fitness": selector.selected_.fitness,
        "n_evaluations": selector.n_evaluations_,
        "stop_reason": selector.stop_reason_,
        "front": [asdict(point) for point in selector.front_],
        "history": [asdict(step) for step in selector.history_],
    }


def describe_evaluation(evaluation: Evaluation) -> Document:
    """Describe an evaluation that was made with `refit=True`."""
    final, selector = final_of(evaluation), search_of(evaluation)
    assert final.selection is not None
    return {
        "selected": evaluation.selected,
        "nothing_found": evaluation.nothing_found,
        "model": model_text(final.fitted),
        "equivalents": evaluation.equivalents,
        "origins": list(map(asdict, final.fitted.origins)),
        "n_candidates": final.selection.space.n_units,
        "scoring": evaluation.scoring,
        "estimate": asdict(evaluation.estimate),
        "baselines": {name: asdict(baseline) for name, baseline in evaluation.baselines.items()},
        "by_size": [{"size": size} | asdict(own) for size, own in evaluation.by_size.items()],
        "included": evaluation.included,
        "threshold": evaluation.threshold and asdict(evaluation.threshold),
        "operating_point": evaluation.operating_point and asdict(evaluation.operating_point),
        "alternatives": list(map(asdict, evaluation.alternatives)),
        **(_describe_search(selector) if selector else {}),
        "n_folds": len(evaluation.selections),
        "repeats": evaluation.repeats,
        "n_held_out": len(np.unique(evaluation.rows)),
        "selections": evaluation.selections,
        "stability": evaluation.stability and asdict(evaluation.stability),
        "drop_one": evaluation.drop_one,
        "classes": [asdict(figures) for figures in evaluation.classes],
        **describe_confusion(evaluation),
        "permutation": evaluation.permutation and asdict(evaluation.permutation),
        "cautions": evaluation.cautions,
        "notes": evaluation.notes,
        "measurement": asdict(evaluation.measurement),
        "design_digest": evaluation.design_digest,
    }


def confusion_pairs(result: Evaluation | Validation) -> list[tuple[int, int, int]] | None:
    """Of very many classes, return each true and predicted one that meet, as places in `classes`, and their rows."""
    if result.sparse_confusion is None or len(result.classes) <= MOST_CLASSES_IN_A_MATRIX:
        return None
    cells = result.sparse_confusion.tocoo()
    return list(zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True))


def describe_confusion(result: Evaluation | Validation) -> Document:
    pairs = confusion_pairs(result)
    return {"confusion": result.confusion} if pairs is None else {"confusion": None, "confusion_pairs": pairs}


def describe_comparison(comparison: Comparison) -> Document:
    first = next(iter(comparison.evaluations.values()))
    setups = {
        name: asdict(result.estimate) | {"mean_size": np.mean([len(chosen) for chosen in result.selections]) or None}
        for name, result in comparison.evaluations.items()
    }
    pairs = [asdict(pair) for pair in comparison.pairs]
    remarks = {"cautions": comparison.cautions, "notes": comparison.notes}
    return {"scoring": first.scoring, "test": comparison.test, "setups": setups, "pairs": pairs} | remarks


def describe_curve(curve: Curve) -> Document:
    return plain(asdict(curve) | {"f": curve.f})


def save_document(folder: Path, document: Document) -> Document:
    """Write `result.json` with its format and the package versions, and return what was written."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    document = plain({"format": 2 if "confusion_pairs" in document else 1} | document | {"versions": versions})
    write_whole(folder / RESULT, json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n")
    hand_over(folder, document.get("files", []))
    return document


def load_document(folder: Path) -> Document:
    """Read a finished run's `result.json`."""
    path = folder / RESULT
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise InputError(f"{folder} holds no {RESULT}: name the folder of a finished run.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}): restore it, or use another folder.") from error
    if not isinstance(document, dict) or not {"format", "dataset"} <= set(document):
        raise InputError(f"{path} is not evosift's: move it, or use another folder.")
    if document["format"] not in FORMATS:
        raise InputError(
            f"{path} is not in a format up to {FORMATS[-1]}, which this evosift reads: upgrade, or use another folder."
        )
    return document
