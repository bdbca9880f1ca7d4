"""Running an exported graph in onnxruntime, and holding its answers against the model's own."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.errors import InputError
from evosift.export.inputs import Inputs
from evosift.model.stored import Model

TOLERANCE = 1e-3
"""Of a probability, or as a share of the spread of a regressor's values. Some models compute in single precision."""

_SHARE_ON_A_BOUNDARY = 0.005  # Where two neighbours are equally near or a value lies on a split, rounding decides.
_MOST_ROWS_AT_ONCE, _MOST_CELLS_AT_ONCE = 256, 2**18


@dataclass(frozen=True)
class Agreement:
    """How the graph's answers for some rows compare with the model's.

    Attributes
    ----------
    n_different : int
        The rows with another label, or with a difference past the tolerance.
    largest_difference : float
        Of a probability, or of a regressor's value.
    n_tied : int
        Further rows that differ, and that the others leave out. Several training rows are equally near to each, and
        scikit-learn does not say which of them it takes.
    """

    n_rows: int
    n_different: int
    largest_difference: float
    n_tied: int = 0


def open_session(content: bytes) -> Any:
    """Load an ONNX model in onnxruntime, quietly and on one thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def own_answers(model: Model, table: Any) -> list[NDArray[Any]]:
    """Return the model's predictions and, if it has any, its probabilities."""
    with warnings.catch_warnings(action="ignore"):  # Unknown levels are there on purpose.
        features = model.features(table)
        has_probabilities = hasattr(model.estimator, "predict_proba")
        return [model.decide(features), *([model.estimator.predict_proba(features)] if has_probabilities else [])]


def agreement(session: Any, inputs: Inputs, model: Model, table: Any, expected: list[NDArray[Any]]) -> Agreement:
    feed, step = inputs.feed(table), int(np.clip(_MOST_CELLS_AT_ONCE // inputs.width, 1, _MOST_ROWS_AT_ONCE))
    batches = [
        session.run(None, {name: cells[start : start + step] for name, cells in feed.items()})
        for start in range(0, len(table), step)
    ]
    found = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    if model.layout.task == "regression":
        values = np.ravel(expected[0])
        differences = np.abs(found[0] - values)
        agrees = differences <= TOLERANCE * values.std() + 1e-6 * np.abs(values)
    else:
        differences = np.abs(found[1] - expected[1]).max(axis=1) if len(found) > 1 else np.zeros(len(table))
        agrees = (found[0] == expected[0]) & (differences <= TOLERANCE)
    is_tied = ~agrees & _neighbours_tie(model, table)
    largest = float(differences[~is_tied].max(initial=0))
    return Agreement(len(table), int((~agrees & ~is_tied).sum()), largest, int(is_tied.sum()))


def _neighbours_tie(model: Model, table: Any) -> NDArray[np.bool_]:
    """Tell for each row whether its last neighbour is as far away as the next, if scikit-learn finds those."""
    estimator = model.estimator
    if not hasattr(estimator, "kneighbors") or estimator.n_neighbors >= estimator.n_samples_fit_:
        return np.zeros(len(table), bool)
    distances, _ = estimator.kneighbors(model.features(table), estimator.n_neighbors + 1)
    return np.isclose(distances[:, -2], distances[:, -1], rtol=1e-9, atol=1e-9)


def refuse_disagreement(model: Model, rows: str, found: Agreement) -> None:
    if found.n_different > _SHARE_ON_A_BOUNDARY * found.n_rows:
        raise InputError(
            f"The ONNX graph of this {type(model.estimator).__name__} model answers otherwise than the model for "
            f"{found.n_different:,} of {found.n_rows:,} {rows}, by up to {found.largest_difference:.2g}, so nothing "
            "was written: use task=apply, or select with another classifier or extractor."
        )
