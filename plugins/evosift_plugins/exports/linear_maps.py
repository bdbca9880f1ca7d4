"""The extractors whose features are products with atoms: wavelet packets, pursuits and principal components."""

from typing import Any

import numpy as np

from evosift.export import Columns, Value
from evosift_plugins import extractors
from evosift_plugins.extractors.pca import Projection


def projected(extractor: Any, source: Columns, wanted: list[int]) -> Value:
    """Read only the samples that some wanted atom covers."""
    atoms = extractor.atoms(wanted)
    covered = np.flatnonzero(atoms.any(axis=0)) if atoms.any() else np.zeros(1, np.intp)
    values = source.numbers(covered)
    if isinstance(extractor, Projection):
        source.expect(covered, extractor.mean_[covered], np.sqrt(extractor.eigenvalues_[: len(atoms)].mean()))
        values = values - extractor.mean_[covered]
    return values @ atoms[:, covered].T


CONVERTERS = dict.fromkeys(
    [
        extractors.ApproximateKL,
        extractors.BestBasis,
        extractors.DiscriminantBasis,
        extractors.Eigenfaces,
        extractors.PrincipalComponents,
        extractors.Pursuit,
        extractors.WaveletPackets,
    ],
    projected,
)
