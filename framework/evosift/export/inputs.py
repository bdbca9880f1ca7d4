"""The inputs of a graph: a table's needed columns one by one, or the samples of a signal or an image together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosift.errors import InputError
from evosift.export.columns import UNKNOWN, Columns
from evosift.export.graph import Graph, Value
from evosift.model.stored import Model

ROWS, SAMPLES = "rows", "samples"
_GAP = -2
_GAPS_AS_TEXT = ("nan", "None", "<NA>")  # onnxruntime calls str on each object, so this is how pandas' gaps arrive.


class Inputs(Columns):
    """The training columns, as the graph is given them.

    Attributes
    ----------
    together : list of int
        The columns of the input `samples`. None of a table's are.
    apart : list of int
        The columns that are inputs of their own.
    levels, centres, spreads
        What the converters have told of the training values, by column. NaN where they have told nothing.
    """

    def __init__(self, model: Model) -> None:
        import pandas as pd

        layout, needed = model.layout, set(model.inputs)
        self.names, self.texts = layout.feature_names, set(layout.text_columns)
        super().__init__(Graph(self.names), len(self.names))
        is_together = [layout.sample_shape is not None and name not in self.texts for name in self.names]
        self.together = np.flatnonzero(is_together).tolist()
        self.apart = [n for n, name in enumerate(self.names) if name in needed and not is_together[n]]
        self.levels: dict[int, list[Any]] = {}
        self.centres, self.spreads = np.full((2, self.width), np.nan)
        self._is_needed = np.array([name in needed for name in self.names])
        self._marks = [str(mark) for mark in layout.reading.get("missing") or ()]
        self._numeric_marks = pd.to_numeric(pd.Series(self._marks), errors="coerce").dropna().tolist()
        if self.together:
            self._samples = self.graph.input(SAMPLES, np.float64, [ROWS, len(self.together)])
        self._cells = {
            n: self.graph.input(self.names[n], object if self.names[n] in self.texts else np.float64, [ROWS])
            for n in self.apart
        }

    def feed(self, table: Any) -> dict[str, NDArray[Any]]:
        """Return what onnxruntime takes for a DataFrame with the training columns."""
        feed = {SAMPLES: table.iloc[:, self.together].to_numpy(np.float64)} if self.together else {}
        for name in (self.names[column] for column in self.apart):
            cells = table[name]
            if name in self.texts:
                feed[name] = np.where(cells.isna(), "", [str(cell) for cell in cells]).astype(object)
            else:
                feed[name] = cells.to_numpy(np.float64)
        return feed

    def codes(self, column: int, levels: Sequence[Any]) -> Value:
        self.levels.setdefault(column, list(levels))
        if self.names[column] not in self.texts:
            return super().codes(column, levels)
        if column not in self._cells:
            return self._filler() * 0
        known = {str(level): place for place, level in enumerate(levels)}
        places = dict.fromkeys(_GAPS_AS_TEXT, _GAP) | known | dict.fromkeys(["", *self._marks], _GAP)
        codes = self._cells[column].looked_up(places, UNKNOWN).reshape(-1, 1).astype(np.float64)
        return codes.where(codes > _GAP, np.nan)

    def expect(self, columns: ArrayLike, centres: ArrayLike, spreads: ArrayLike) -> None:
        self.centres[np.asarray(columns, np.intp)], self.spreads[np.asarray(columns, np.intp)] = centres, spreads

    def _numbers(self, columns: list[int]) -> Value:
        if texts := [self.names[n] for n in columns if self.names[n] in self.texts]:
            raise InputError(f"The text column {texts[0]!r} reaches a step that ONNX feeds numbers: encode it first.")
        if self.together:
            numbers = self._samples_at(np.searchsorted(self.together, columns))
            # Model.predict gives a column that it does not need the value 1, which no step refuses.
            if not (is_needed := self._is_needed[columns]).all():
                numbers = numbers.where(self.graph.value(is_needed), 1)
        else:
            parts = [self._cells[n].reshape(-1, 1) if n in self._cells else self._filler() for n in columns]
            numbers = self.graph.join(parts)
        for mark in self._numeric_marks:
            numbers = self.graph.value(np.nan).where(numbers.equals(mark), numbers)
        return numbers

    def _samples_at(self, places: NDArray[np.intp]) -> Value:
        """Take evenly spaced columns, such as a channel's, without a list of them in the file."""
        steps = np.unique(np.diff(places))
        if len(steps) == 1 and steps[0] > 0:
            return self._samples.op("Slice", [int(places[0])], [int(places[-1]) + 1], [1], [int(steps[0])])
        return self._samples.take(places, axis=1)

    def _filler(self) -> Value:
        """Return ones, in place of a column on which no answer depends."""
        first = self._samples if self.together else self._cells[self.apart[0]]
        shape = self.graph.op("Concat", first.op("Shape", end=1, dtype=np.int64), [1], axis=0)
        return self.graph.op("Expand", 1.0, shape)
