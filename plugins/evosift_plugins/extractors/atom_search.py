"""Three ways to pick a few atoms, the same for all rows, from a whole packet dictionary.

None builds the dictionary: the tree gives a vector's products with all atoms in one transform.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evosift_plugins.extractors.base import Floats, Indices, row_chunks
from evosift_plugins.extractors.costs import row_sums
from evosift_plugins.extractors.spectrum import principal_axes
from evosift_plugins.extractors.tree import PacketTree, check_output

# A coefficient left with this share of the largest sum of squares holds only rounding error.
_NEGLIGIBLE = 1e-10
_MOST_AXES = 32
_PENALTIES = np.geomspace(1, 1e-4, 33)[1:]  # As shares of the least penalty that admits no atom.
_SLACK = 1e-3  # An atom joins if its pull passes the penalty by this share.
_TOLERANCE, _MOST_SWEEPS = 1e-6, 100_000


@dataclass(frozen=True)
class Pursued:
    """Atoms of a tree, best first. Among trees, the one of most `merit` is best."""

    tree: PacketTree
    addresses: Indices
    merit: float


def matching_pursuit(tree: PacketTree, X: Floats, n_atoms: int) -> Pursued:
    """Take, one at a time, the atom along which the residuals vary most (Mallat and Zhang 1993, made orthogonal)."""
    residuals = _Residuals(tree, X, [np.arange(len(X))])
    return _greedy(residuals, n_atoms, lambda: residuals.scatters[0])


def discriminant_pursuit(tree: PacketTree, X: Floats, classes: Sequence[Indices], n_atoms: int) -> Pursued:
    """Take, one at a time, the atom along which the classes' residuals differ most (Buckheit and Donoho 1995)."""
    residuals = _Residuals(tree, X, classes)
    counts = residuals.counts

    def separation() -> Floats:
        """Equation 28 of Orozco Alzate (2005), summed over the pairs of classes."""
        # One imaginary row of the pooled variance gives a spread to a class of few rows.
        pooled = residuals.scatters.sum(axis=0) / max(len(X) - len(classes), 1)
        deviations = np.sqrt((residuals.scatters + pooled + residuals.floor) / counts[:, None])
        means, total = residuals.means, np.zeros(len(pooled))
        for k in range(1, len(classes)):
            total += (np.abs(means[:k] - means[k]) / (deviations[:k] + deviations[k])).sum(axis=0)
        return total

    return _greedy(residuals, n_atoms, separation)


def _greedy(residuals: _Residuals, n_atoms: int, score: Callable[[], Floats]) -> Pursued:
    addresses: list[int] = []
    merit = 0.0
    while len(addresses) < n_atoms and (is_open := residuals.total_scatter() > residuals.floor).any():
        scores = np.where(is_open, score(), -1)
        addresses.append(int(scores.argmax()))
        merit += scores.max()
        residuals.remove(addresses[-1])
    return Pursued(residuals.tree, np.array(addresses), merit)


class _Residuals:
    """What is left of groups of rows outside the span of the atoms taken so far.

    `means` and `scatters` have each group's mean of every coefficient, and its sum of squares about that mean.
    """

    def __init__(self, tree: PacketTree, X: Floats, groups: Sequence[Indices]) -> None:
        check_output(4 * len(groups), (tree.depth + 1) * tree.size)
        self.tree, self._X, self._groups = tree, X, groups
        self.counts = np.array([len(members) for members in groups])
        self._centres = np.array([self._centre(members) for members in groups])
        self._span = np.empty((0, X.shape[1]))
        self.means = _products(tree, self._centres - self._centres[0])
        self.scatters = np.array([self._scatter(*group) for group in zip(groups, self._centres, strict=True)])
        self.floor = _NEGLIGIBLE * self.total_scatter().max()

    def total_scatter(self) -> Floats:
        """Return each coefficient's sum of squares about the mean of all rows."""
        grand_mean = np.average(self.means, axis=0, weights=self.counts)
        return self.scatters.sum(axis=0) + self.counts @ np.square(self.means - grand_mean)

    def remove(self, address: int) -> None:
        """Take an atom out of every row, at the cost of one pass over the rows and one transform for each group."""
        direction = self._outside_span(self._outside_span(self.tree.atoms(np.array([address]))[0]))  # Twice is exact.
        direction /= np.linalg.norm(direction)
        groups = zip(self._groups, self._centres, strict=True)
        pulls = self._outside_span(np.array([self._scatter_times(direction, *group) for group in groups]))
        overlaps = _products(self.tree, direction[None])
        # A coefficient c becomes c - overlap * u, where u is the row's part along the direction.
        change = np.outer(pulls @ direction, overlaps**2) - 2 * overlaps * _products(self.tree, pulls)
        self.scatters = np.maximum(self.scatters + change, 0)
        self.means -= np.outer((self._centres - self._centres[0]) @ direction, overlaps)
        self._span = np.vstack([self._span, direction])

    def _outside_span(self, vectors: Floats) -> Floats:
        return vectors - vectors @ self._span.T @ self._span

    def _chunks(self, members: Indices) -> Iterator[Floats]:
        return (self._X[members[rows]] for rows in row_chunks(len(members), self._X.shape[1], 2**18))

    def _centre(self, members: Indices) -> Floats:
        first = self._X[members[0]].astype(np.float64)  # So that a constant column's mean is exact.
        return first + sum((chunk - first).sum(axis=0) for chunk in self._chunks(members)) / len(members)

    def _scatter(self, members: Indices, centre: Floats) -> Floats:
        return np.ravel(sum(row_sums(self.tree, chunk, centre)[0] for chunk in self._chunks(members)))

    def _scatter_times(self, vector: Floats, members: Indices, centre: Floats) -> Floats:
        """Multiply a group's scatter matrix, which is never formed, by a vector."""
        product = np.zeros(len(vector))
        for chunk in self._chunks(members):
            centred = chunk - centre
            product += centred @ vector @ centred
        return product


def basis_pursuit(tree: PacketTree, X: Floats, n_atoms: int) -> Pursued:
    """Lower an l1 penalty until `n_atoms` atoms take part in rebuilding the rows (Chen, Donoho and Saunders 1996).

    The penalty is on each atom's weights in all rows together. That problem is the same for the rows as for their
    principal axes, scaled by their deviations, of which the leading ones stand in for all.
    """
    _, variances, axes = principal_axes(X, _MOST_AXES)
    axes = axes[:_MOST_AXES]
    signals = axes * np.sqrt(variances[: len(axes), None] / variances[0])
    addresses, weights = np.empty(0, np.intp), np.empty((len(signals), 0))
    for penalty in _PENALTIES * np.linalg.norm(_products(tree, signals), axis=0).max():
        addresses, weights = _joint_lasso(tree, signals, penalty, addresses, weights)
        if len(addresses) >= n_atoms:
            break
    addresses = addresses[np.argsort(-np.linalg.norm(weights, axis=0), kind="stable")[:n_atoms]]
    atoms = tree.atoms(addresses)
    rebuilt = atoms.T @ np.linalg.lstsq(atoms.T, signals.T)[0]
    return Pursued(tree, addresses, float(np.square(rebuilt).sum()))


def _joint_lasso(
    tree: PacketTree, signals: Floats, penalty: float, addresses: Indices, weights: Floats
) -> tuple[Indices, Floats]:
    """Return the atoms in use and their weights, from a start. Atoms join the problem only when they would be used."""
    from sklearn.linear_model import lasso_path

    is_first = True
    while True:
        pulls = np.linalg.norm(_products(tree, signals - _rebuilt(tree, weights, addresses)), axis=0)
        pulls[addresses] = 0
        joining = np.argsort(-pulls, kind="stable")[: max(16, len(addresses) // 2)]
        joining = joining[pulls[joining] > penalty * (1 + _SLACK)]
        if not (len(joining) or is_first):
            in_use = weights.any(axis=0)
            return addresses[in_use], weights[:, in_use]
        addresses, is_first = np.concatenate([addresses, joining]), False
        # Within the span of these atoms the problem has as many rows as atoms, however long the signals are.
        span, atoms = np.linalg.qr(tree.atoms(addresses).T)
        start = np.asfortranarray(np.pad(weights, [(0, 0), (0, len(joining))]))
        # The solver draws a seed even though it takes the atoms in turn, by default from the global generator.
        options = {"coef_init": start, "tol": _TOLERANCE, "max_iter": _MOST_SWEEPS, "random_state": 0}
        path = lasso_path(atoms, (signals @ span).T, alphas=[penalty / len(atoms)], **options)
        weights = path[1].reshape(len(signals), -1)


def _rebuilt(tree: PacketTree, weights: Floats, addresses: Indices) -> Floats | float:
    return tree.synthesise(weights, addresses) if len(addresses) else 0.0


def _products(tree: PacketTree, vectors: Floats) -> Floats:
    """Return the product of each vector with every atom."""
    products = np.empty((len(vectors), tree.depth + 1, tree.size))
    for rows, level, batch in tree.levels(vectors):
        products[rows, level] = batch.T
    return products.reshape(len(vectors), -1)
