"""The distance that decides: least squares in float64, from the coordinates of one query and one flat.

A flat is a point, a line or a plane, given by the prototypes that are its vertices. `points` holds rows of
`stride` numbers, a multiple of 8. Row 0 is the origin.
"""

from typing import Any

from evosift_plugins.kernels.compiling import inlined
from evosift_plugins.kernels.simd import LANES, add_product, load, splat, store, subtract_product, sum_of_lanes

NEGLIGIBLE = 1e-11  # A length counts as zero up to this share of the vector it is left over from.
_THIN = 1e-9  # The same for a whole dimension of the training rows.
_SPLITTER = 2.0**17 + 1  # Veltkamp's splitting: rounds to 36 bits, so that equal distances come out equal.
MOST_DIRECTIONS = 4


@inlined
def _project_out(points: Any, stride: int, row: int, anchor: int, basis: Any, size: int) -> Any:
    """Return the squared length of `row - anchor`, and of its part orthogonal to `size` rows of `basis`.

    That part becomes the next row of `basis` (modified Gram-Schmidt). Squared lengths follow the rows.
    """
    total, own = splat(0.0), size * stride
    for at in range(0, stride, LANES):
        value = load(points, row * stride + at) - load(points, anchor * stride + at)
        store(basis, own + at, value)
        total = add_product(total, value, value)
    length = left = sum_of_lanes(total)
    for other in range(size):
        total = splat(0.0)
        for at in range(0, stride, LANES):
            total = add_product(total, load(basis, own + at), load(basis, other * stride + at))
        step = sum_of_lanes(total) * (1 / basis[MOST_DIRECTIONS * stride + other])
        total = splat(0.0)
        for at in range(0, stride, LANES):
            value = subtract_product(load(basis, own + at), load(basis, other * stride + at), step)
            store(basis, own + at, value)
            total = add_product(total, value, value)
        left = sum_of_lanes(total)
    basis[MOST_DIRECTIONS * stride + size] = left
    return length, left


@inlined
def squared_distance(points: Any, stride: int, query: int, vertices: Any, span: bool, basis: Any) -> float:
    """Return the squared distance from a query to the flat of three ascending vertices, which may repeat."""
    anchor, reach, previous = 0, 0.0, 0
    if not span:  # Measuring from the nearest vertex keeps the digits when another one is an outlier.
        for vertex in vertices:
            if vertex != previous:
                length = _project_out(points, stride, query, vertex, basis, 0)[0]
                if previous == 0 or length < reach:
                    anchor, reach = vertex, length
            previous = vertex
    size, previous = 0, 0
    for vertex in vertices:
        if vertex != anchor and vertex != previous:
            length, left = _project_out(points, stride, vertex, anchor, basis, size)
            size += left > NEGLIGIBLE**2 * max(length, reach)
        previous = vertex
    length, left = _project_out(points, stride, query, anchor, basis, size)
    if left <= NEGLIGIBLE**2 * length:
        return 0.0
    return left * _SPLITTER - (left * _SPLITTER - left)


@inlined
def dimension(
    points: Any, stride: int, norms: Any, folds: Any, end: int, fold: float, span: bool, most: int, basis: Any
) -> int:
    """Count, up to `most`, the dimensions that the prototypes outside `fold` fill."""
    anchor = size = 0
    if not span:
        for row in range(1, end):
            if folds[row] != fold and (anchor == 0 or norms[row] < norms[anchor]):
                anchor = row
    for row in range(1, end):
        if folds[row] != fold:
            length, left = _project_out(points, stride, row, anchor, basis, size)
            size += left > _THIN**2 * length
            if size == most:
                break
    return size
