"""Built-in extractors."""

from evosift import Factories, hookimpl
from evosift_plugins.extractors.approximate_kl import ApproximateKL
from evosift_plugins.extractors.identity import Identity
from evosift_plugins.extractors.pca import Eigenfaces, PrincipalComponents
from evosift_plugins.extractors.wavelets import BestBasis, DiscriminantBasis, WaveletPackets

__all__ = [
    "ApproximateKL",
    "BestBasis",
    "DiscriminantBasis",
    "Eigenfaces",
    "Identity",
    "PrincipalComponents",
    "WaveletPackets",
]


@hookimpl
def evosift_extractors() -> Factories:
    return {
        "none": Identity,
        "pca": PrincipalComponents,
        "eigenfaces": Eigenfaces,
        "approximate_kl": ApproximateKL,
        "best_basis": BestBasis,
        "wavelet_packets": WaveletPackets,
        "discriminant_basis": DiscriminantBasis,
    }
