"""Built-in baselines: the standard methods that a selection has to answer to."""

from evosift import Factories, hookimpl
from evosift_plugins.baselines.standard import ElasticNet, Reference


@hookimpl
def evosift_baselines() -> Factories:
    return {"reference": Reference, "elastic_net": ElasticNet}
