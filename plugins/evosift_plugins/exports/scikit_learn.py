"""scikit-learn's own estimators and transformers, and whatever else is registered with skl2onnx."""

import warnings
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from evosift import InputError
from evosift.export import OPSETS, Answers, Columns, Value, open_session

# skl2onnx 1.20 cannot be imported without these, which scikit-learn 1.10 removed. It uses them only as keys of a table.
_REMOVED_CLASSES = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")


@cache
def _skl2onnx() -> Any:
    """Import skl2onnx, with an empty class for each removed one while that lasts."""
    from sklearn import linear_model

    absent = [name for name in _REMOVED_CLASSES if not hasattr(linear_model, name)]
    for name in absent:
        setattr(linear_model, name, type(name, (), {}))
    try:
        return import_module("skl2onnx")
    finally:
        for name in absent:
            delattr(linear_model, name)


def converter_for(step: Any) -> Any:
    try:
        _skl2onnx().get_model_alias(type(step))
    except RuntimeError:
        return None
    return predicted if is_classifier(step) or is_regressor(step) else transformed


def transformed(step: Any, source: Columns, wanted: list[int]) -> Value:
    return _outputs(step, source)[-1].astype(np.float64).take(wanted, axis=1)


def predicted(estimator: Any, source: Columns) -> Answers:
    first, *others = _outputs(estimator, source)
    if not is_classifier(estimator):
        return Answers(first.reshape(-1))
    classes = estimator.classes_.tolist()
    if first.dtype == object:
        codes = first.reshape(-1).looked_up({label: place for place, label in enumerate(classes)}, 0)
    else:
        codes = first.reshape(-1, 1).astype(np.int64).equals(classes).astype(np.float64).argmax()
    return Answers(codes, others[0].astype(np.float64) if hasattr(estimator, "predict_proba") else None)


def _outputs(step: Any, source: Columns) -> list[Value]:
    """Convert in double precision, or in single where skl2onnx or onnxruntime has no more."""
    convert_sklearn, types = _skl2onnx().convert_sklearn, import_module("skl2onnx.common.data_types")
    for dtype, tensor in ((np.float64, types.DoubleTensorType), (np.float32, types.FloatTensorType)):
        given, failure = [("X", tensor([None, source.width]))], None
        for options in ({id(step): {"zipmap": False}}, None) if is_classifier(step) else (None,):
            try:
                with warnings.catch_warnings(action="ignore"):
                    model = convert_sklearn(step, "step", given, options=options, target_opset=dict(OPSETS))
                open_session(model.SerializeToString())
            except Exception as error:  # Neither library has a type of its own for what it cannot do.
                failure = failure or error
                continue
            if all(output.type.HasField("tensor_type") for output in model.graph.output):
                return source.graph.embed(model, source.numbers().astype(dtype))
    cause = str(failure).strip().partition("\n")[0][:200]
    raise InputError(f"{type(step).__name__} cannot be exported to ONNX ({cause}): select with another in its place.")
