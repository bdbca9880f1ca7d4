"""The extractor whose features are atoms that a pursuit picks from the whole packet dictionary."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from evosift import Count, InputError, Range
from evosift_plugins.extractors.atom_search import Pursued, basis_pursuit, discriminant_pursuit, matching_pursuit
from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.extractors.basis import Kind, Shape
from evosift_plugins.extractors.labels import rows_by_class
from evosift_plugins.extractors.tree import PacketTree
from evosift_plugins.extractors.wavelets import PacketCoefficients

MAX_ATOMS = 1024


class Pursuit(PacketCoefficients):
    """A few wavelet-packet atoms of any levels, picked by matching, basis or discriminant pursuit.

    A feature is a row's product with an atom. The best come first, and need not be orthogonal.

    Parameters
    ----------
    method : {"matching", "basis", "discriminant"}
        "matching" adds the atom that best fits what the others leave of the rows. "basis" finds the atoms
        together, under an l1 penalty. "discriminant" adds the atom that best parts the classes, and needs labels.
    keep : int or None
        How many atoms to pick, or fewer if they leave nothing of the rows. None means the limit, 1,024.
    wavelet, level, shape, kind
        As in `best_basis`. "auto" takes the filter whose atoms do best by the method's own measure.

    Attributes
    ----------
    wavelet_, angles_, taps_, level_, bands_
        As in `best_basis`.

    Notes
    -----
    The thesis reviews the three methods (section 3.2) but does not run them. The first two are defined for one signal;
    here one set of atoms serves all the centred training rows.

    - `matching` (default): the atom along which the rows vary most, then projects it out of them and repeats. For one
      signal that is orthogonal matching pursuit. Mallat and Zhang 1993.
    - `basis`: the atoms of largest weight in scikit-learn's multi-task lasso, whose penalty falls until `keep` are in
      use. The rows' first 32 principal axes stand in for them. Chen, Donoho and Saunders 1996.
    - `discriminant`: as `matching`, by the difference of two classes' means over the sum of their deviations (the
      thesis's Equation 28), summed over all pairs. It needs class labels, and misses classes that differ only in
      energy. Buckheit and Donoho 1995.

    Examples
    --------
    >>> step_and_spike = [[2, 2, 2, 2], [-2, -2, -2, -2], [0, 1, 0, 0], [0, -1, 0, 0]]
    >>> Pursuit(wavelet="haar", level=2).fit(step_and_spike).get_feature_names_out().tolist()
    ['level2_band0_pos0', 'level0_band0_pos1']
    """

    keep: int | None

    def __init__(
        self,
        *,
        method: Literal["matching", "basis", "discriminant"] = "matching",
        keep: Annotated[int, Range(1, MAX_ATOMS)] | None = 32,
        wavelet: str = "db4",
        level: Count | None = None,
        shape: Shape = None,
        kind: Kind = "auto",
    ) -> None:
        self.method = method
        self.keep = keep
        self.wavelet = wavelet
        self.level = level
        self.shape = shape
        self.kind = kind

    def fit(self, X: Any, y: Any = None) -> Self:
        """Pick the atoms for the rows of `X` and, in discriminant pursuit, the class labels `y`."""
        X = self._training_rows(X)
        pursued = self._pursue(self._candidates(X, y), X, y)
        return self._adopt(pursued.tree, pursued.addresses)

    def _kept(self, tree: PacketTree, X: Floats, y: Any) -> Indices:
        return self._pursue([tree], X, y).addresses

    def _n_coefficients(self, tree: PacketTree) -> int:
        return min(tree.size, MAX_ATOMS)

    def _needs_targets(self) -> bool:
        return self.method == "discriminant" or super()._needs_targets()

    def _pursue(self, trees: Sequence[PacketTree], X: Floats, y: Any) -> Pursued:
        n_atoms = min(self.keep or MAX_ATOMS, X.shape[1])

        def pursue(tree: PacketTree) -> Pursued:
            if self.method == "discriminant":
                return discriminant_pursuit(tree, X, rows_by_class(y, len(X), "Discriminant pursuit"), n_atoms)
            return (matching_pursuit if self.method == "matching" else basis_pursuit)(tree, X, n_atoms)

        best = max(map(pursue, trees), key=lambda pursued: pursued.merit)
        if not len(best.addresses):
            raise InputError(f"The {len(X)} training rows are all equal, so there is nothing to pursue: check them.")
        return best
