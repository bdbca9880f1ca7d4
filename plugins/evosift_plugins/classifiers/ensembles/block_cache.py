"""Cross-validated APCC: a block's evidence is worked out once, and a subset adds up that of its blocks."""

import threading
from collections import OrderedDict
from collections.abc import Iterator

import numpy as np

from evosift.scoring import Floats, FoldedData, HeldOut, Subsets, naming_failures
from evosift_plugins.classifiers.ensembles.apcc import APCCClassifier
from evosift_plugins.classifiers.ensembles.block_models import split_scores, stacks_of
from evosift_plugins.classifiers.ensembles.blocks import block_numbers, split_into_blocks
from evosift_plugins.classifiers.parametric.predictions import held_out
from evosift_plugins.classifiers.parametric.rules import DISCRIMINANTS
from evosift_plugins.kernels.compiling import kernel

_MOST_CACHED_CELLS = 2**25
_TERMS = 5
_TYPICAL_BLOCKS = 10
_TYPICAL_SUBSETS = 2000

Block = tuple[int, ...]


class BlockEvaluator:
    """The `Evaluator` of APCC, whose `blocks` must be None or a label for each column."""

    advice = "Use larger blocks, fewer rows, or only euclidean, mahalanobis and fda as base classifiers."

    def __init__(self, estimator: APCCClassifier, data: FoldedData) -> None:
        self._estimator = estimator
        self._data, self._recipe, width = data, estimator.recipe(), data.X.shape[1]
        self._numbers = block_numbers(estimator.column_blocks(range(width)), width)
        self._biases = np.full((len(data.classes), len(data.test_rows)), -np.inf)
        for split, start in zip(data.splits, data.test_offsets, strict=False):
            seen, codes = np.unique(data.codes[split.train], return_inverse=True)
            self._biases[seen, start : start + len(split.test)] = estimator.class_biases(codes)[:, None]
        self._room = max(1, _MOST_CACHED_CELLS // self._biases.size)
        self._zeros = np.zeros_like(self._biases)
        self._cache: OrderedDict[Block, Floats] = OrderedDict()
        self._lock = threading.Lock()
        self.nominal_seconds = self._nominal_seconds()

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        return held_out(self._scores(subsets), len(subsets), self._data, soft=soft, probabilities=probabilities)

    def _scores(self, subsets: Subsets) -> Iterator[Floats]:
        listed = [split_into_blocks(subset, self._numbers) for subset in subsets]
        needed = list(dict.fromkeys(block for blocks in listed for block in blocks))
        # Many blocks at once cost less than a few at a time.
        found = dict(zip(needed, self._evidence(needed), strict=True)) if len(needed) <= self._room else {}
        step = min(self._room, _TERMS)
        for blocks in listed:
            total = self._biases.copy()
            for start in range(0, len(blocks), step):
                some = blocks[start : start + step]
                terms = [found[block] for block in some] if found else self._evidence(some)
                _add(total, *terms, *[self._zeros] * (_TERMS - len(terms)))
            yield total

    def _evidence(self, blocks: list[Block]) -> list[Floats]:
        """Return (classes, test rows) for each block. The least recently used ones leave a full cache."""
        with self._lock:
            self._compute([block for block in blocks if block not in self._cache])
            for block in blocks:
                self._cache.move_to_end(block)
            while len(self._cache) > self._room:
                self._cache.popitem(last=False)
            return [self._cache[block] for block in blocks]

    def _compute(self, blocks: list[Block]) -> None:
        data = self._data
        for columns in stacks_of(blocks, max(len(data.codes), len(data.test_rows)), len(data.classes)):
            table, local = data.columns_of(Subsets.of(columns.tolist()))
            stack = table[local.columns.reshape(columns.shape)].mT
            evidence = np.zeros((len(columns), *self._biases.shape))
            for number, (split, start) in enumerate(zip(data.splits, data.test_offsets, strict=False)):
                train = split.train
                seen, codes = np.unique(data.codes[train], return_inverse=True)
                with naming_failures(self._estimator, number, columns.ravel()):
                    scores = split_scores(self._recipe, stack, train, codes, split.test)
                evidence[:, seen, start : start + len(split.test)] = scores
            for block, own in zip(columns.tolist(), evidence, strict=True):
                self._cache[tuple(block)] = own.copy()  # A view would keep its whole stack alive.

    def _nominal_seconds(self) -> float:
        """Return the cost of adding up a subset, plus its share of the blocks that must be fitted."""
        data, recipe, n_blocks = self._data, self._recipe, int(self._numbers.max()) + 1
        n_fits, width = 1 if recipe.fusion == "vote" else recipe.cv + 1, len(self._numbers) / n_blocks
        n_trains = sum(split.n_train for split in data.splits)
        stacked = n_trains * (n_fits * width * 4e-9 + len(data.classes) * 1e-8)
        other = n_fits * (len(data.splits) * 2e-3 + n_trains**2 / len(data.splits) * 2e-8)
        each = sum(stacked if type(member) in DISCRIMINANTS else other for member in recipe.members)
        fitted = max(n_blocks / _TYPICAL_SUBSETS, _TYPICAL_BLOCKS * (1 - self._room / n_blocks))
        return self._biases.size * _TYPICAL_BLOCKS * 1e-9 + each * min(fitted, _TYPICAL_BLOCKS)


@kernel
def _add(total: Floats, a: Floats, b: Floats, c: Floats, d: Floats, e: Floats) -> None:
    """Add `_TERMS` arrays in order, in one pass over the total."""
    for row in range(len(total)):
        for i in range(total.shape[1]):
            total[row, i] = total[row, i] + a[row, i] + b[row, i] + c[row, i] + d[row, i] + e[row, i]
