"""Built-in extractors."""

from evosift import Factories, hookimpl
from evosift_plugins.extractors.approximate_kl import ApproximateKL
from evosift_plugins.extractors.automatic import Automatic
from evosift_plugins.extractors.identity import Identity
from evosift_plugins.extractors.pca import Eigenfaces, PrincipalComponents
from evosift_plugins.extractors.pooled import Pooled
from evosift_plugins.extractors.pursuit import Pursuit
from evosift_plugins.extractors.wavelets import BestBasis, DiscriminantBasis, WaveletPackets

__all__ = [
    "ApproximateKL",
    "Automatic",
    "BestBasis",
    "DiscriminantBasis",
    "Eigenfaces",
    "Identity",
    "Pooled",
    "PrincipalComponents",
    "Pursuit",
    "WaveletPackets",
]


@hookimpl
def evosift_extractors() -> Factories:
    return {
        "auto": Automatic,
        "none": Identity,
        "pooled": Pooled,
        "pca": PrincipalComponents,
        "eigenfaces": Eigenfaces,
        "approximate_kl": ApproximateKL,
        "best_basis": BestBasis,
        "wavelet_packets": WaveletPackets,
        "discriminant_basis": DiscriminantBasis,
        "pursuit": Pursuit,
    }
