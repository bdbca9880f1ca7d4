"""Built-in extractors."""

from evosift import Factories, hookimpl
from evosift_plugins.extractors.identity import Identity
from evosift_plugins.extractors.pca import Eigenfaces, PrincipalComponents

__all__ = ["Eigenfaces", "Identity", "PrincipalComponents"]


@hookimpl
def evosift_extractors() -> Factories:
    return {"none": Identity, "pca": PrincipalComponents, "eigenfaces": Eigenfaces}
