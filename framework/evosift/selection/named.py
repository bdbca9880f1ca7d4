"""A classifier that was given by its name, and so stands for its regressor too."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from evosift.plugins.capabilities import HasRegressor
from evosift.plugins.registry import make, resolve


@dataclass(frozen=True, eq=False)
class Named:
    """What a name such as "nn" becomes when `set_params` gives it options."""

    name: str
    options: Mapping[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(built(self).get_params(deep))

    def __sklearn_clone__(self) -> Self:
        return self


def with_options(given: str | Named, options: Mapping[str, Any]) -> Named:
    named = Named(given, options) if isinstance(given, str) else Named(given.name, {**given.options, **options})
    built(named)  # Refuses unknown options.
    return named


def built(given: Any) -> Any:
    """Return the estimator that a name stands for, and any other as it is."""
    if isinstance(given, Named):
        return make("classifier", given.name).set_params(**given.options)
    return resolve("classifier", given)


def is_open_to_either_task(given: Any) -> bool:
    return isinstance(given, str | Named) and isinstance(built(given), HasRegressor)


def for_task(given: Any, regression: bool) -> Any:
    """Return the estimator, or for regression the regressor that takes its place, if it has one."""
    estimator = built(given)
    return estimator.as_regressor() if regression and isinstance(estimator, HasRegressor) else estimator
