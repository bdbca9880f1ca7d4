"""Built-in priors: cheap methods that tell a search where to begin."""

from evosift import Factories, hookimpl
from evosift_plugins.priors.filters import MRMR, Anova, Relief


@hookimpl
def evosift_priors() -> Factories:
    return {"anova": Anova, "mrmr": MRMR, "relief": Relief}
