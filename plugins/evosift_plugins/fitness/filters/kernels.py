"""Compiled inner loops of the filter fitnesses. Import this module lazily: it loads numba.

A table holds one row for each column of the data. Subset `i` is its rows `columns[offsets[i]:offsets[i + 1]]`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Floats, Indices
from evosift_plugins.kernels.compiling import kernel

Codes = NDArray[np.uint8]

_LEAST_VARIANCE = 1e-9  # Of a column of unit length. Below it, what the earlier columns leave is rounding.


@kernel
def cut(ranked: Floats, order: Indices, bins: Indices) -> Codes:
    """Return the bin of each value, by column, resolution and row, given each column sorted and its `order`.

    Bins hold equally many rows, except that equal values stay together. With enough bins, each value has its own.
    """
    n_columns, n_rows = ranked.shape
    codes = np.empty((n_columns, len(bins), n_rows), np.uint8)
    starts = np.zeros(n_rows + 1, np.intp)
    for column in range(n_columns):
        n_levels = 0
        for row in range(1, n_rows + 1):
            if row == n_rows or ranked[column, row] != ranked[column, row - 1]:
                n_levels += 1
                starts[n_levels] = row
        for resolution, n_bins in enumerate(bins):
            code = 0
            for level in range(n_levels):
                while (starts[level] + starts[level + 1]) * n_bins >= 2 * n_rows * (code + 1):
                    code += 1
                for row in range(starts[level], starts[level + 1]):
                    codes[column, resolution, order[column, row]] = level if n_levels <= n_bins else code
    return codes


@kernel
def cell_gains(
    table: Codes,
    columns: Indices,
    offsets: Indices,
    bins: Indices,
    class_offsets: Indices,
    logarithmic: bool,
    doubt: float,
) -> Floats:
    """Return, at the best resolution, how much the other rows of a row's cell raise the chance of its class.

    Rows come sorted by class. The gain is summed over rows, as a difference of chances or of their logarithms.
    Its spread on noise grows as the root of the number of shared cells, so `doubt` times that root is taken off.
    """
    n_rows = table.shape[2]
    gains = np.full(len(offsets) - 1, -np.inf)
    cells, numbers = np.empty(n_rows, np.uint32), np.empty(n_rows * bins.max(), np.uint32)
    sizes, members = np.empty(n_rows, np.int32), np.zeros(n_rows, np.int32)
    for subset in range(len(gains)):
        for resolution, n_bins in enumerate(bins):
            n_cells = _fill_cells(
                table, columns[offsets[subset] : offsets[subset + 1]], resolution, n_bins, cells, numbers
            )
            sizes[:n_cells] = 0
            for cell in cells:
                sizes[cell] += 1
            shared = 0.0
            for size in sizes[:n_cells]:
                shared += 1 - 1 / size
            gain = -doubt * math.sqrt(shared)
            for label in range(len(class_offsets) - 1):
                own = cells[class_offsets[label] : class_offsets[label + 1]]
                if len(own) < 2:  # No other row can speak for this class.
                    continue
                prior = (len(own) - 1) / (n_rows - 1)
                for cell in own:
                    members[cell] += 1
                for cell in own:
                    if members[cell] and sizes[cell] > 1:
                        chance = (members[cell] - 1 + prior) / sizes[cell]
                        gain += members[cell] * (math.log(chance / prior) if logarithmic else chance - prior)
                    members[cell] = 0
            gains[subset] = max(gains[subset], gain)
    return gains


@kernel
def _fill_cells(
    table: Codes, columns: Indices, resolution: int, n_bins: int, cells: NDArray[np.uint32], numbers: NDArray[np.uint32]
) -> int:
    """Number the rows from 0 so that two agree where all their bins do, and return how many numbers that took."""
    n_rows, n_cells = len(cells), 1
    cells[:] = 0
    for place, column in enumerate(columns):
        codes = table[column, resolution]
        for row in range(n_rows):
            cells[row] = cells[row] * n_bins + codes[row]
        n_cells *= n_bins
        if n_cells > n_rows or place == len(columns) - 1:
            numbers[:n_cells] = n_rows
            n_cells = 0
            for row in range(n_rows):
                number = min(numbers[cells[row]], np.uint32(n_cells))
                n_cells += number == n_cells
                numbers[cells[row]] = number
                cells[row] = number
            if n_cells == n_rows:
                break
    return n_cells


@kernel
def _project(table: Floats, columns: Indices, n_rows: int) -> Floats:
    """Return the targets' coordinates in an orthonormal basis of some columns, one row for each dimension.

    A row of `table` is a centred column of unit length, followed by its products with the targets. This is a
    Cholesky factorisation of their correlations that passes over any column which the earlier ones determine.
    """
    most = min(len(columns), n_rows - 1)
    factor, kept = np.empty((most, most)), np.empty(most, np.intp)
    coordinates, rank = np.empty((most, table.shape[1] - n_rows)), 0
    for column in columns:
        if rank == most:
            break
        values = table[column, :n_rows]
        left = np.dot(values, values)
        coordinates[rank] = table[column, n_rows:]
        for j in range(rank):
            product = np.dot(values, table[kept[j], :n_rows])
            for k in range(j):
                product -= factor[rank, k] * factor[j, k]
            factor[rank, j] = product / factor[j, j]
            left -= factor[rank, j] ** 2
            for target in range(coordinates.shape[1]):
                coordinates[rank, target] -= factor[rank, j] * coordinates[j, target]
        if left > _LEAST_VARIANCE:
            factor[rank, rank], kept[rank] = math.sqrt(left), column
            for target in range(coordinates.shape[1]):
                coordinates[rank, target] /= factor[rank, rank]
            rank += 1
    return coordinates[:rank]


@kernel
def explained(table: Floats, columns: Indices, offsets: Indices, n_rows: int, n_dimensions: int) -> Floats:
    """Return the share of the targets' variance that least squares explains, less that for noise of equal rank."""
    scores = np.empty(len(offsets) - 1)
    for subset in range(len(scores)):
        coordinates = _project(table, columns[offsets[subset] : offsets[subset + 1]], n_rows)
        scores[subset] = (coordinates**2).sum() / n_dimensions - len(coordinates) / max(n_rows - 1, 1)
    return scores


@kernel
def separation(table: Floats, columns: Indices, offsets: Indices, counts: Indices) -> Floats:
    """Return the mean over pairs of classes of 1 - exp(-D^2 / 8), for the unbiased Mahalanobis distance D."""
    n_rows, n_classes = counts.sum(), len(counts)
    scores = np.zeros(len(offsets) - 1)
    pairs = (n_rows**2 - (counts**2).sum()) / 2
    for subset in range(len(scores)):
        between = _project(table, columns[offsets[subset] : offsets[subset + 1]], n_rows)
        rank = len(between)
        freedom = n_rows - n_classes - rank - 1
        if freedom <= 0:
            continue
        # The total scatter is now the identity, so the scatter within classes is I - between between^T.
        factor, means = np.empty((rank, rank)), np.empty((n_classes, rank))
        for i in range(rank):
            for j in range(i + 1):
                scatter = (i == j) - np.dot(between[i], between[j])
                for k in range(j):
                    scatter -= factor[i, k] * factor[j, k]
                factor[i, j] = math.sqrt(max(scatter, _LEAST_VARIANCE)) if i == j else scatter / factor[j, j]
            for label in range(n_classes):
                mean = between[i, label] / math.sqrt(counts[label])
                for k in range(i):
                    mean -= factor[i, k] * means[label, k]
                means[label, i] = mean / factor[i, i]
        for a in range(n_classes):
            for b in range(a):
                gap = 0.0
                for i in range(rank):
                    gap += (means[a, i] - means[b, i]) ** 2
                # For Gaussian classes, the inverse scatter has the mean inverse(covariance) / freedom.
                unbiased = freedom * gap - rank * (1 / counts[a] + 1 / counts[b])
                scores[subset] += counts[a] * counts[b] / pairs * (1 - math.exp(-max(unbiased, 0.0) / 8))
    return scores
