"""What reports call a component, and the final model."""

from typing import Any, Protocol, runtime_checkable

from evosift.model.fitted import FittedProcedure
from evosift.plugins.registry import registry, resolve
from evosift.scoring.fitting import Translator


@runtime_checkable
class DescribesItself(Protocol):
    def describe(self) -> str:
        """Say what the fit arrived at, in words that can follow "The model is"."""


def predictor_of(fitted: FittedProcedure) -> Any:
    last = fitted.after[-1][1]
    return last.estimator if isinstance(last, Translator) else last


def model_text(fitted: FittedProcedure) -> str:
    """Name the final model, in its own words if it has some."""
    predictor = predictor_of(fitted)
    return predictor.describe() if isinstance(predictor, DescribesItself) else named("classifier", predictor, "{}")


def named(kind: str, component: Any, quotes: str = "“{}”", **fitted: str) -> str:
    """Name a component as the command line does, with its options; `fitted` names attributes that settle some."""
    component = resolve(kind, component)
    name = next((c.name for c in registry().components(kind) if c.factory is type(component)), None)
    if name is None and hasattr(component, "get_params"):
        shown_by_repr = " ".join(repr(component).split())
        return shown_by_repr + (" with its default options" if shown_by_repr.endswith("()") else "")
    options = (
        component.get_params(deep=False) if hasattr(component, "get_params") else getattr(component, "__dict__", {})
    )
    options = options | {key: getattr(component, at) for key, at in fitted.items() if hasattr(component, at)}
    shown = [
        f"{key}={value}"
        for key, value in options.items()
        if isinstance(value, str | int | float) and key != "kind" and not key.startswith("_")
    ]
    return quotes.format(name or type(component).__name__) + (f" ({', '.join(shown)})" if shown else "")
