"""The fast evaluator and the classifier's own search, each taking the quickest of several exact ways."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.scoring import Floats, FoldedData, HeldOut, Indices, Subsets
from evosift_plugins.classifiers.neighbors.departures import departures_of, search_departures
from evosift_plugins.classifiers.neighbors.partitions import Partition, partitions_of
from evosift_plugins.classifiers.neighbors.products import WideRows, search_sparse
from evosift_plugins.classifiers.neighbors.tree import Tree, search_tree, tree_of
from evosift_plugins.classifiers.neighbors.votes import Tallies, count_votes, note_margins, predict_partition
from evosift_plugins.classifiers.prototypes import as_one_split

_ROWS_WORTH_A_TREE = 8000
_WIDEST_TREE = 20
_PROBES = 32
_PAIRS_PER_TREE_STEP = 30  # The octet search measures so many pairs while the tree measures one point.
_PATIENCE = 1000  # With 800, held-out accuracy on the beats fell by 0.004.
_ROWS_WORTH_ENDING_EARLY = 500  # On fewer, a whole budget takes about a second.
_SAMPLED_ROWS = 63
_FEWEST_TIED_ROWS = 100
_MOST_UNUSUAL = 0.6  # The share of a column's rows. One column of many values breaks most ties.
# The fewest columns, and the most departures of an average row, at which ties slow the octet search. Whole numbers
# give many rows one distance. Other values seldom do, unless the rows are so bare that many are the same.
_TIED_IF_WHOLE, _TIED_OTHERWISE = (12, 32), (24, 3.5)


class NeighborEvaluator:
    """The `Evaluator` of k nearest neighbours. Every split must have at least `k` training rows."""

    has_margins = True

    def __init__(self, data: FoldedData, k: int, by_distance: bool) -> None:
        self._data, self._k, self._by_distance = data, int(k), by_distance
        self._partitions: dict[bool, list[Partition]] = {}
        self.patience = _PATIENCE if len(data.codes) >= _ROWS_WORTH_ENDING_EARLY else None

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        data = self._data
        soft, probabilities = soft and not data.regression, probabilities and not data.regression
        if soft not in self._partitions:
            self._partitions[soft] = partitions_of(data, pure=soft)
        wanted = {"regression": data.regression, "by_distance": self._by_distance, "probabilities": probabilities}
        tallies = Tallies.of((len(subsets), len(data.test_rows)), data.classes, soft=soft, **wanted)
        columns, subsets = data.columns_of(subsets)
        usual, are_tied = _usual_values(columns, subsets)
        for partition in self._partitions[soft]:
            left = np.arange(len(subsets))
            if not soft and len(partition.rows) >= _ROWS_WORTH_A_TREE:
                left = left[[not self._by_tree(columns, s, partition, tallies, n) for n, s in enumerate(subsets)]]
            self._by_departures(columns, usual, subsets, left[are_tied[left]], partition, tallies)
            left = left[~are_tied[left]]
            spans = [(0, len(left))] if len(left) == len(subsets) else [(n, n + 1) for n in left.tolist()]
            codes = data.codes[partition.rows]
            for first, stop in spans:
                predict_partition(
                    columns, subsets.columns, subsets.offsets, first, stop, partition, codes, self._k, tallies
                )
        return tallies.held_out()

    def _by_departures(
        self, columns: Any, usual: Floats, subsets: Subsets, numbers: Indices, partition: Partition, tallies: Tallies
    ) -> None:
        """Answer for the subsets of those `numbers`, whose columns mostly hold their `usual` values."""
        if not len(numbers):
            return
        places = _in_rank_order(partition)
        rows, folds, answers = partition.rows[places], partition.folds[places], _answers_at(places, partition)
        codes, queries = self._data.codes[rows], np.flatnonzero(answers >= 0)
        classes = codes if len(tallies.margins) else np.zeros_like(codes)
        found, distances = np.empty((len(rows), self._k), np.intp), np.empty((len(rows), self._k))
        reach = np.empty((2, len(rows)), np.float32)
        for number in numbers.tolist():
            departures = departures_of(columns, subsets.part(number, number + 1).columns, rows, usual)
            search_departures(departures, folds, classes, queries, found, distances, reach)
            count_votes(found, distances, codes, answers, tallies, number)
            note_margins(reach, departures.scale, answers, tallies.margins, number)

    def _by_tree(self, columns: Any, subset: Indices, partition: Partition, tallies: Tallies, number: int) -> bool:
        """Answer for one subset with a tree, if a few queries show that to be quicker."""
        if len(subset) > _WIDEST_TREE:
            return False
        places = _in_rank_order(partition)
        points = columns[subset][:, partition.rows[places]].T
        if not _is_moderate(points):
            return False
        tree = tree_of(points)
        in_tree = places[tree.ranks]  # Queries in this order visit the same leaves one after another.
        folds = partition.folds[in_tree]
        answers = _answers_at(in_tree, partition)
        asked = answers >= 0
        pairs = len(points) * (1 - asked.mean() / 2)
        result = _search_if_quicker(tree, folds, tree.points[asked], folds[asked], self._k, pairs)
        if result is not None:
            count_votes(*result, self._data.codes[partition.rows[places]], answers[asked], tallies, number)
        return result is not None


class Prototypes:
    """A classifier's training rows, with search structures that are built when first needed."""

    def __init__(self, X: Any, codes: Indices, classes: NDArray[Any]) -> None:
        self._X, self._codes, self._classes = X, codes, classes

    def vote(self, queries: Any, k: int, by_distance: bool, probabilities: bool) -> HeldOut:
        """Classify `queries`."""
        n_queries = queries.shape[0]
        if (result := self._search(queries, k)) is not None:
            wanted = {"regression": False, "by_distance": by_distance, "soft": False, "probabilities": probabilities}
            tallies = Tallies.of((1, n_queries), self._classes, **wanted)
            count_votes(*result, self._codes, np.arange(n_queries), tallies, 0)
            return tallies.held_out()
        data = as_one_split(self._X, self._codes, self._classes, queries)
        everything = Subsets.of([range(queries.shape[1])])
        return NeighborEvaluator(data, k, by_distance)(everything, soft=False, probabilities=probabilities)

    def _search(self, queries: Any, k: int) -> tuple[Indices, NDArray[np.float64]] | None:
        """Return neighbours and squared distances, or None where the octet search is the better way."""
        if sparse.issparse(queries) or sparse.issparse(self._X):
            return search_sparse(self._X, queries, k)
        if not (self._moderate and _is_moderate(queries)):
            return None
        queries = np.require(queries, requirements=["C", "W"])
        if queries.shape[1] > _WIDEST_TREE:
            return self._wide_rows.search(queries, k)
        if len(queries) > _PROBES and len(self._X) * 4 < _ROWS_WORTH_A_TREE:
            return None
        folds, query_folds = np.zeros(len(self._X), np.int32), np.ones(len(queries), np.int32)
        # The octet search first lays out every row, which takes as long as some hundred queries.
        return _search_if_quicker(self._tree, folds, queries, query_folds, k, len(self._X) * (1 + 400 / len(queries)))

    @cached_property
    def _wide_rows(self) -> WideRows:
        return WideRows(self._X)

    @cached_property
    def _moderate(self) -> bool:
        return _is_moderate(self._X)

    @cached_property
    def _tree(self) -> Tree:
        return tree_of(self._X)


def _in_rank_order(partition: Partition) -> Indices:
    places = np.flatnonzero(partition.rows >= 0)
    return places[np.argsort(partition.ranks[places])]


def _answers_at(places: Indices, partition: Partition) -> Indices:
    return np.r_[partition.answers, -1][np.minimum(places, len(partition.answers))]


def _usual_values(columns: Floats, subsets: Subsets) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the usual value of each column in use, and which subsets depart from those so seldom that rows tie."""
    usual, sizes = np.zeros(len(columns)), np.diff(subsets.offsets)
    if columns.shape[1] < _FEWEST_TIED_ROWS or sizes.max(initial=0) < _TIED_IF_WHOLE[0]:
        return usual, np.zeros(len(subsets), bool)
    used, members = np.unique(subsets.columns, return_inverse=True)
    sample = np.sort(columns[np.ix_(used, np.linspace(0, columns.shape[1] - 1, _SAMPLED_ROWS).astype(np.intp))])
    usual[used] = sample[:, _SAMPLED_ROWS // 2]
    shares, starts = (sample != usual[used, None]).mean(axis=1)[members], subsets.offsets[:-1]
    are_whole = np.logical_and.reduceat((sample == sample.round()).all(axis=1)[members], starts)
    fewest_columns, most_departures = np.where(are_whole[:, None], _TIED_IF_WHOLE, _TIED_OTHERWISE).T
    are_tied = (sizes >= fewest_columns) & (np.add.reduceat(shares, starts) <= most_departures)
    return usual, are_tied & (np.maximum.reduceat(shares, starts) <= _MOST_UNUSUAL)


def _is_moderate(points: NDArray[np.float64]) -> bool:
    """Tell whether squares are safe without the rescaling that the octet search does."""
    largest = max(points.max(), -points.min())
    return bool(largest == 0 or 1e-50 < largest < 1e100)


def _search_if_quicker(
    tree: Tree, folds: Any, queries: Any, query_folds: Any, k: int, pairs: float
) -> tuple[Indices, NDArray[np.float64]] | None:
    """Search the tree, unless a probe takes longer than the octet search would for `pairs` pairs a query."""
    found, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
    if len(queries) > _PROBES:
        probes = np.linspace(0, len(queries) - 1, _PROBES).astype(np.intp)
        steps = search_tree(tree, folds, queries[probes], query_folds[probes], found, distances)
        if steps / _PROBES * _PAIRS_PER_TREE_STEP > pairs:
            return None
    search_tree(tree, folds, queries, query_folds, found, distances)
    return found, distances
