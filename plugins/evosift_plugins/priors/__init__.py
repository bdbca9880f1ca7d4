"""Built-in priors: cheap methods that tell a search where to begin."""

from collections.abc import Callable
from typing import Any

from evosift import Factories, hookimpl
from evosift_plugins.priors.filters import MRMR, Anova, Relief
from evosift_plugins.priors.paths import PATHS
from evosift_plugins.priors.trials import OnePath, Trials


@hookimpl
def evosift_priors() -> Factories:
    paths = {name: _factory(name) for name in PATHS}
    return {"anova": Anova, "mrmr": MRMR, "relief": Relief, "trials": Trials, **paths}


def _factory(method: Any) -> Callable[[], OnePath]:
    def build() -> OnePath:
        return OnePath(method)

    build.__doc__ = PATHS[method][0].__doc__
    return build
