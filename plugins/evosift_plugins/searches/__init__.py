"""Built-in searches."""

from evosift import Factories, hookimpl
from evosift_plugins.searches.baselines import ExhaustiveSearch, RandomSearch, RankedSearch, SequentialSearch
from evosift_plugins.searches.sga import SimpleGA
from evosift_plugins.searches.sparse import NSGA2, SparseSearch


@hookimpl
def evosift_searches() -> Factories:
    return {
        "sparse": SparseSearch,
        "sga": SimpleGA,
        "nsga2": NSGA2,
        "sequential": SequentialSearch,
        "ranked": RankedSearch,
        "exhaustive": ExhaustiveSearch,
        "random": RandomSearch,
    }
