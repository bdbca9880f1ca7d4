"""Converters to ONNX: of the built-in models and extractors, and of scikit-learn's estimators."""

from typing import Any

from evosift import hookimpl


@hookimpl
def evosift_converter(step: Any) -> Any:
    from evosift_plugins.exports import (
        discriminants,
        linear_maps,
        neighbors,
        pooled,
        preparation,
        scikit_learn,
        tabular,
    )

    for module in (tabular, discriminants, neighbors, pooled, linear_maps, preparation):
        if type(step) in module.CONVERTERS:  # Exact types only: a subclass may answer differently.
            return module.CONVERTERS[type(step)]
    return scikit_learn.converter_for(step)
