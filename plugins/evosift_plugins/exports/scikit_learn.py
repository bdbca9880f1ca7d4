"""scikit-learn's own estimators and transformers, and whatever else is registered with skl2onnx."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from evosift import InputError
from evosift.export import OPSETS, Answers, Columns, Value, open_session


def converter_for(step: Any) -> Any:
    from skl2onnx import get_model_alias

    try:
        get_model_alias(type(step))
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
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

    for dtype, tensor in ((np.float64, DoubleTensorType), (np.float32, FloatTensorType)):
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
