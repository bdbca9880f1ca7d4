"""A fitted selection without its search: all that new rows need."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import is_frame, take_columns
from evosift.data.dataset import Dataset, Layout, NewRows
from evosift.errors import InputError
from evosift.model.fitted import FittedProcedure
from evosift.model.new_signals import are_signals, flat_signals, refuse_short_signals
from evosift.model.origins import levels_of
from evosift.plugins.options import check_values
from evosift.plugins.registry import registry

_MOST_NAMED = 20
_PLAINEST_KIND = Dataset.kind  # Each kind of data has a reader of its name, and this one serves any rows.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(FittedProcedure):
    """The final model of a selection. `evosift.load_model` returns one.

    Its methods take a DataFrame, whose columns are matched by name, or an array with the training columns in order.
    Unless an extractor mixes the columns, a DataFrame needs only the selected ones.
    Signals may also come as rows x channels x time, with all channels or only `channels`.

    Attributes
    ----------
    layout : Layout
        The columns that it was trained on.
    reader : str
        The name of the reader for new files.
    scoring : str
    """

    layout: Layout
    reader: str
    scoring: str

    @classmethod
    def of(cls, fitted: FittedProcedure, dataset: Dataset, scoring: str, name: str | None = None) -> Model:
        """Make a procedure ready for files like that of `dataset`, which may be registered under `name`."""
        if fitted.input_names is not None and tuple(fitted.input_names) != dataset.feature_names:
            raise InputError("These columns are not those of the evaluation: pass the data that it was made on.")
        name = name or dataset.reading.get("reader")
        if name is None or name not in [reader.name for reader in registry().components("reader")]:
            name = dataset.kind if dataset.kind == "images" or (name is None and dataset.reading) else _PLAINEST_KIND
        return cls(**vars(fitted), layout=dataset.layout, reader=name, scoring=scoring)

    @property
    def by_name(self) -> bool:
        """Whether the steps were fitted on a DataFrame."""
        return self.input_names is not None

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of the columns of `predict_proba`."""
        return self.estimator.classes_

    def read(self, path: str | os.PathLike[str], *, reader: str | None = None, **options: Any) -> NewRows:
        """Read new rows as the training rows were read. `options` go to the reader."""
        import pandas as pd

        name = reader or self.reader
        read = registry().find("reader", name).factory
        check_values(f"reader {name!r}", read, options | {"path": path})
        try:
            needs = {"needed_channels": self.channels} if self.layout.channels else {}
            return read(replace(self.layout, reading=self.layout.reading | needs), path=path, **options)
        except InputError as error:
            if name != _PLAINEST_KIND or self.sources is None:
                raise
            names = self.inputs
            texts = tuple(text for text in self.layout.text_columns if text in names)
            rows = read(replace(self.layout, feature_names=tuple(names), text_columns=texts), path=path, **options)
            note = f"Only the selected columns were read, which is enough. The others could not be: {error}"
            return replace(rows, X=pd.DataFrame(rows.X, columns=names), notes=(*rows.notes, note))
        except (AssertionError, KeyError, TypeError) as error:
            raise InputError(f"The reader {name!r} does not suit this model ({error!r}): use dataset=table.") from error

    @property
    def inputs(self) -> list[str]:
        """The input columns that predictions depend on."""
        names, channels = self.layout.feature_names, self.layout.channels
        if self.sources is not None:
            return [names[column] for column in sorted(self.sources)]
        needed = set(self.channels)
        if len(needed) == len(channels):
            return list(names)
        return [name for column, name in enumerate(names) if channels[column % len(channels)] in needed]

    @property
    def channels(self) -> list[str]:
        """The channels of a signal that predictions depend on, in their order."""
        names = self.layout.channels
        if not names or self.layout.n_side_columns:
            return list(names)
        if self.sources is not None:
            used: set[int | None] = {column % len(names) for column in self.sources}
        else:
            used = {feature.channel for feature in self.origins}
        return [name for channel, name in enumerate(names) if channel in used or None in used]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a class or a value for each row."""
        return self.decide(self.chosen(self._checked(X)))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probabilities of `classes_`, if the classifier has any."""
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{type(self.estimator).__name__} gives no probabilities: use predict.")
        return self.estimator.predict_proba(self.chosen(self._checked(X)))

    def transform(self, X: Any) -> Any:
        """Return the reduced table as a DataFrame: the selected columns in their own units, or extracted features."""
        import pandas as pd

        if self.sources is None:
            values, names = self.features(X), self.column_names
        else:
            values = take_columns(self.conformed(X), self.sources)
            names = [self.layout.feature_names[column] for column in self.sources]
        table = pd.DataFrame(values.toarray() if sparse.issparse(values) else values).set_axis(names, axis=1)
        return table.set_axis(X.index) if is_frame(X) else table

    def features(self, X: Any) -> Any:
        """Return the selected features as the estimator sees them: scaled, and imputed and encoded if it needs that."""
        return self.chosen(self.conformed(X))

    @property
    def _known_levels(self) -> dict[str, list[Any]]:
        """The training levels of the input columns, by the first encoder that meets them."""
        later = {name: known for name, known in levels_of(self.after).items() if name in self.layout.text_columns}
        return later | levels_of(self.before)

    def _checked(self, X: Any) -> Any:
        """Return conformed rows, and warn of levels that the training rows did not have."""
        X, needed = self.conformed(X), set(self.inputs)
        for name, known in self._known_levels.items():
            if name in needed and len(new := X[name][~X[name].isin(known)]):
                warnings.warn(
                    f"{name!r} has {len(new):,} value(s) unknown to the model, such as {new.iloc[0]!r}. "
                    "Model.read reads a file as the training rows were read.",
                    stacklevel=3,
                )
        return X

    def conformed(self, X: Any) -> Any:
        """Return new rows with the training columns, in the form that the first step was fitted on."""
        import pandas as pd

        names, texts = list(self.layout.feature_names), list(self.layout.text_columns)
        levels = self._known_levels
        if is_frame(X) and any(isinstance(name, str) for name in X.columns):
            X = X.iloc[:, _positions(self.inputs, X.columns)].set_axis(self.inputs, axis=1)
            # Columns that were not selected change nothing, so they get a value that no step refuses.
            fillers = {name: known[0] for name, known in levels.items() if name not in X.columns and name in names}
            X = X.reindex(columns=names, fill_value=1.0).assign(**fillers)
        else:
            X = flat_signals(X, self.layout, self.channels) if are_signals(X, self.layout) else X
            X = X.tocsr() if sparse.issparse(X) else np.asarray(X, dtype=object if texts else None)
            X = X.reshape(len(X), -1) if X.shape[1:] == self.layout.sample_shape and X.ndim > 2 else X
            if X.shape[1:] != (len(names),):
                raise InputError(f"The rows have shape {X.shape}, but the model takes {len(names):,} columns a row.")
            refuse_short_signals(X, self.layout, self)
            if not self.by_name:
                return X
            X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=names, copy=False)
        if marks := self.layout.reading.get("missing"):
            X = X.mask(X.isin([*marks, *pd.to_numeric(pd.Series(marks), errors="coerce").dropna()]))
        for name in texts:
            # An encoder would take another spelling of a known level for a new one, in silence.
            known = levels.get(name, [])
            exact, alike = set(known), Counter(map(_key, known))
            spellings = {_key(level): level for level in known if alike[_key(level)] == 1}
            cells = [np.nan if pd.isna(c) else c if c in exact else spellings.get(_key(c), c) for c in X[name]]
            X[name] = pd.Series(cells, X.index, dtype=object)
        for name in [name for name, dtype in X.dtypes.items() if dtype.kind not in "biuf" and name not in texts]:
            try:
                X[name] = pd.to_numeric(X[name]).astype(np.float64)
            except (TypeError, ValueError) as error:
                raise InputError(f"The column {name!r} must hold numbers ({error}): mend or empty it.") from error
        return X if self.by_name else X.to_numpy()

    def __repr__(self) -> str:
        return f"<Model: {type(self.estimator).__name__} on {len(self.selected)} selected features>"


def _key(name: Any) -> str:
    return " ".join(str(name).split()).casefold()


def _positions(names: list[str], offered: Iterable[Any]) -> list[int]:
    """Find each name among `offered`: as it is, or else but for spaces and letter case."""
    exact: dict[Any, list[int]] = {}
    loose: dict[str, list[int]] = {}
    wanted = set(names)
    for position, name in enumerate(offered):
        (exact.setdefault(name, []) if name in wanted else loose.setdefault(_key(name), [])).append(position)
    found = [exact.get(name) or loose.get(_key(name), []) for name in names]
    if missing := [repr(name) for name, positions in zip(names, found, strict=True) if not positions]:
        more = f" and {len(missing) - _MOST_NAMED:,} more" if len(missing) > _MOST_NAMED else ""
        raise InputError(f"The table lacks the column(s) {', '.join(missing[:_MOST_NAMED])}{more}: add them.")
    for name, positions in zip(names, found, strict=True):
        if len(positions) > 1:
            raise InputError(f"The table has {len(positions)} columns named {name!r}: keep one.")
    return [positions[0] for positions in found]
