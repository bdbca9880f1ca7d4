"""Rows laid out in octets of 8 for the neighbour kernel, so that one pass serves all folds of a partition."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import FoldedData, Indices

OCTET = 8
STRIPE = 24  # The most octets in a stripe. The keys of one stripe against another fit the L1 cache.


class Partition(NamedTuple):
    """Places for rows, queries first. A query's neighbours are the rows whose fold differs from its own.

    The last octet is padding, for keys that point at no row.
    """

    rows: Indices  # The row at each place, or -1 for padding.
    folds: NDArray[np.int32]
    ranks: NDArray[np.int32]  # Equal distances go to the lower rank.
    answers: Indices  # Where a query's answer goes, or -1. It ends with the last octet that holds a query.
    octet_classes: Indices  # The one class of each octet, or empty where octets mix classes.
    stripes: Indices  # The first octet of each run of octets whose folds ascend and that keeps to one pure class.


def partitions_of(data: FoldedData, *, pure: bool) -> list[Partition]:
    """Lay out all splits. `pure` gives each octet one class, which margins need."""
    return [_lay_out(*parts, data.codes[parts[0]], pure) for parts in _merge_splits(data)]


def _merge_splits(data: FoldedData) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Yield (rows in rank order, folds, answers), joining splits that are folds of one partition."""
    n_rows = len(data.codes)
    folds, answers = np.full(n_rows, -1), np.full(n_rows, -1)
    for number, (split, start) in enumerate(zip(data.splits, data.test_offsets, strict=False)):
        places = np.arange(start, start + len(split.test))
        if split.given_train is not None:
            own = np.concatenate([np.full(split.n_train, -1), places])
            yield np.concatenate([split.train, split.test]), np.minimum(own, 0), own
            continue
        if (folds[split.test] >= 0).any():
            yield np.arange(n_rows), folds, answers
            folds, answers = np.full(n_rows, -1), np.full(n_rows, -1)
        folds[split.test], answers[split.test] = number, places
    if (folds >= 0).any():
        yield np.arange(n_rows), folds, answers


def _lay_out(rows: Indices, folds: Indices, answers: Indices, codes: Indices, pure: bool) -> Partition:
    # Rows of a class share octets, so a query's nearest rows lie in few octets and the next octet is far off.
    order = np.lexsort((folds, codes, answers < 0) if pure else (codes, folds, answers < 0))
    sections = (answers[order] < 0) * (codes.max() + 1) + codes[order] * pure
    sizes = np.unique(sections, return_counts=True)[1]
    padded = -(-sizes // OCTET) * OCTET
    padded[-1] += OCTET
    places = np.arange(len(order)) + np.repeat(np.cumsum(padded - sizes) - (padded - sizes), sizes)
    real = np.zeros(padded.sum(), dtype=bool)
    real[places] = True
    ranks = order[np.cumsum(real) - 1]  # Padding takes the fold and class of the row before it.
    placed_answers = np.where(real, answers[ranks], -1)
    n_query_places = (np.flatnonzero(placed_answers >= 0)[-1] // OCTET + 1) * OCTET
    ends = np.cumsum(padded) // OCTET
    ends[-1] -= 1
    stripes = [np.arange(start, end, STRIPE) for start, end in zip([0, *ends], ends, strict=False)]
    return Partition(
        np.where(real, rows[ranks], -1),
        folds[ranks].astype(np.int32),
        ranks.astype(np.int32),
        placed_answers[:n_query_places],
        codes[ranks[::OCTET]] if pure else codes[:0],
        np.concatenate([*stripes, ends[-1:]]),
    )
