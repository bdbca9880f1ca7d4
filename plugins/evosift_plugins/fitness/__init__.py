"""Built-in fitness functions."""

from evosift import Factories, hookimpl
from evosift_plugins.fitness.filters import Consistency, Dependence, Distance, Information
from evosift_plugins.fitness.wrappers import Pareto, SoftTradeoff, Tradeoff


@hookimpl
def evosift_fitness() -> Factories:
    return {
        "soft_tradeoff": SoftTradeoff,
        "tradeoff": Tradeoff,
        "pareto": Pareto,
        "distance": Distance,
        "information": Information,
        "dependence": Dependence,
        "consistency": Consistency,
    }
