"""Studies of arrays of rows x channels x time, whose steps must be told what the flat rows are."""

from dataclasses import replace
from typing import Any

from sklearn.preprocessing import FunctionTransformer

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.execution.seeding import cloned
from evosift.model.new_signals import flat_signals
from evosift.model.pipelines import pipeline_for
from evosift.model.stored import Model
from evosift.selection.selector import EvolutionarySelector
from evosift.study.fold import Final


def dataset_of(X: Any, y: Any) -> Dataset:
    if y is None:
        raise InputError("The labels are missing: pass y, or a Dataset as X.")
    return Dataset.of_signals(X, y)


def for_signals(model: Any, dataset: Dataset) -> Any:
    """Give a lone selector the command's default extractor, and a Pipeline's own extractors the signals' shape."""
    if isinstance(model, EvolutionarySelector):
        return pipeline_for(dataset, model, "auto")
    if isinstance(model, str):
        return model
    settings, told = model.get_params(), dict[str, Any]()
    for step in (key.removesuffix("shape") for key in settings if key.endswith("__shape") and settings[key] is None):
        if settings.get(f"{step}kind") in ("auto", dataset.kind):
            told |= {f"{step}shape": dataset.sample_shape, f"{step}kind": dataset.kind}
    return cloned(model).set_params(**told)


def taking_signals(final: Final, dataset: Dataset) -> Final:
    """Return the final fit with a Pipeline that takes such arrays as the study was given."""
    flatten = FunctionTransformer(_conformed, kw_args={"model": Model.of(final.fitted, dataset, dataset.scoring)})
    return replace(final, pipeline=type(final.pipeline)([("flatten", flatten), *final.pipeline.steps]))


def _conformed(X: Any, model: Model) -> Any:
    return model.conformed(flat_signals(X, model.layout, model.channels))
