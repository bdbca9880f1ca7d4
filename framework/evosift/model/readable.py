"""A model's selected features as a reader knows them, and the estimator's input for any values of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import is_frame
from evosift.model.origins import levels_of
from evosift.model.stored import Model


@dataclass(frozen=True, eq=False)
class ReadableFeatures:
    """The columns of `Model.transform`: input columns in their own units, or else extracted features."""

    model: Model

    @cached_property
    def names(self) -> list[str]:
        sources = self.model.sources
        return self.model.column_names if sources is None else [self.model.layout.feature_names[n] for n in sources]

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        """The training levels of each feature that is a category, without the gap."""
        import pandas as pd

        known = levels_of(self.model.after) | ({} if self.model.sources is None else levels_of(self.model.before))
        return {name: [level for level in known[name] if not pd.isna(level)] for name in self.names if name in known}

    def encoded(self, values: dict[str, Any]) -> Any:
        """Return the estimator's input for rows that are given as the values of each feature."""
        import pandas as pd

        model, is_text = self.model, self.model.layout.text_columns.__contains__
        table = pd.DataFrame({n: pd.Series(values[n], dtype=object if is_text(n) else float) for n in self.names})
        if model.sources is None:
            return table if hasattr(model.after[0][1], "feature_names_in_") else table.to_numpy()
        # These are values and not a file's cells, so none of them is a mark for a gap.
        return _dense(replace(model, layout=replace(model.layout, reading={})).features(table))

    def recombined(self, encoded: Any, picks: NDArray[np.intp]) -> Any:
        """Return new rows of the estimator's input: row i has feature j as row `picks[i, j]` of `encoded` has it.

        Many rows can so be tried at the cost of encoding a few, however wide the input is.
        """
        import pandas as pd

        picks = picks[:, self._feature_of_column]
        if not is_frame(encoded):
            return np.take_along_axis(_dense(encoded), picks, axis=0)
        return pd.DataFrame(
            {name: cells.iloc[picks[:, n]].reset_index(drop=True) for n, (name, cells) in enumerate(encoded.items())}
        )

    @cached_property
    def _feature_of_column(self) -> list[int]:
        """For each column of the estimator's input, the feature that it is made of."""
        if (sources := self.model.sources) is None:
            return list(range(len(self.names)))
        places = {column: place for place, column in enumerate(sources)}
        return [places[origin.columns[0]] for origin in self.model.origins if origin.columns]


def _dense(table: Any) -> Any:
    return table.toarray() if sparse.issparse(table) else table
