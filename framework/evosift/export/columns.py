"""The table that a step is given. A column enters the graph only when it is asked for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evosift.export.graph import Graph, Value

UNKNOWN = -1


class Columns:
    """`width` columns of any number of rows."""

    def __init__(self, graph: Graph, width: int) -> None:
        self.graph, self.width = graph, width

    def numbers(self, columns: ArrayLike | None = None) -> Value:
        """Return some columns, or all, as float64 of shape (rows, columns) with NaN for a gap."""
        return self._numbers(list(range(self.width)) if columns is None else np.ravel(columns).tolist())

    def codes(self, column: int, levels: Sequence[Any]) -> Value:
        """Return each cell's place among `levels`, -1 if it has none and NaN for a gap, in the shape (rows, 1)."""
        cells, known = self.numbers([column]), np.array(levels, np.float64)
        places = (cells.equals(known).astype(np.float64) * np.arange(1, len(known) + 1)).sum(1) + UNKNOWN
        return cells.where(cells.op("IsNaN"), places)

    def expect(self, columns: ArrayLike, centres: ArrayLike, spreads: ArrayLike) -> None:
        """Say where the training values of some columns lay, so that the export is checked on rows like them."""

    def _numbers(self, columns: list[int]) -> Value:
        raise NotImplementedError


class Computed(Columns):
    """What a step puts out. `in_units_of` is its input, if it leaves the columns their places and units."""

    def __init__(
        self, graph: Graph, width: int, compute: Callable[[list[int]], Value], in_units_of: Columns | None = None
    ) -> None:
        super().__init__(graph, width)
        self._compute, self._in_units_of = compute, in_units_of

    def expect(self, columns: ArrayLike, centres: ArrayLike, spreads: ArrayLike) -> None:
        if self._in_units_of is not None:
            self._in_units_of.expect(columns, centres, spreads)

    def _numbers(self, columns: list[int]) -> Value:
        return self._compute(columns)


class Picked(Columns):
    """Columns of other tables, each given as its table and its place there."""

    def __init__(self, graph: Graph, picks: Sequence[tuple[Columns, int]]) -> None:
        super().__init__(graph, len(picks))
        self._picks = picks

    @classmethod
    def of(cls, source: Columns, columns: ArrayLike) -> Picked:
        return cls(source.graph, [(source, column) for column in np.ravel(columns).tolist()])

    def codes(self, column: int, levels: Sequence[Any]) -> Value:
        source, place = self._picks[column]
        return source.codes(place, levels)

    def expect(self, columns: ArrayLike, centres: ArrayLike, spreads: ArrayLike) -> None:
        columns, centres, spreads = np.broadcast_arrays(columns, centres, spreads)
        for source, (places, own) in self._by_source(columns.tolist()).items():
            source.expect(own, centres[places], spreads[places])

    def _numbers(self, columns: list[int]) -> Value:
        parts = self._by_source(columns)
        joined = self.graph.join([source.numbers(own) for source, (_, own) in parts.items()])
        order = [place for places, _ in parts.values() for place in places]
        return joined if order == sorted(order) else joined.take(np.argsort(order), axis=1)

    def _by_source(self, columns: list[int]) -> dict[Columns, tuple[list[int], list[int]]]:
        """Return for each table which of `columns` it has, and its own numbers for them."""
        parts: dict[Columns, tuple[list[int], list[int]]] = {}
        for place, column in enumerate(columns):
            source, own = self._picks[column]
            parts.setdefault(source, ([], []))[0].append(place)
            parts[source][1].append(own)
        return parts
