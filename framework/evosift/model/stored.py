"""A fitted selection without its search: all that new rows need."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from evosift.data.arrays import is_frame, take_columns
from evosift.data.dataset import Dataset, Layout, NewRows
from evosift.errors import InputError
from evosift.model.pipelines import level_name
from evosift.model.procedure import Prepared, Steps, is_identity, leaves
from evosift.plugins.options import check_values
from evosift.plugins.registry import registry
from evosift.report.document import selector_of
from evosift.scoring.fitting import is_sampler
from evosift.study import Evaluation

_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
_BY_COLUMN = (  # That a step keeps the columns' names is not enough: a Normalizer does.
    *_ENCODERS,
    SelectorMixin,
    SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_MOST_NAMED = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """The final model of a selection. `evosift.load_model` returns one.

    Its methods take a DataFrame, whose columns are matched by name, or an array with the training columns in order.
    Unless an extractor mixes the columns, a DataFrame needs only the selected ones.

    Attributes
    ----------
    selected : list of str
        The selected features.
    layout : Layout
        The columns that it was trained on.
    reader : str
        The name of the reader for new files.
    scoring : str
    before, after : list of (name, estimator)
        The fitted steps before and after the selection.
    columns : list of int
        The selected columns of what `before` puts out.
    column_names : list of str
    sources : list of int or None
        The input columns behind `columns`, or None where an extractor mixes them.
    by_name : bool
        Whether the steps were fitted on a DataFrame.
    """

    selected: list[str]
    layout: Layout
    reader: str
    scoring: str
    before: Steps
    after: Steps
    columns: list[int]
    column_names: list[str]
    sources: list[int] | None
    by_name: bool

    @classmethod
    def of(cls, evaluation: Evaluation, dataset: Dataset, name: str | None = None) -> "Model":
        """Take the final model from an evaluation of `dataset`, which may be registered under `name`."""
        selector = selector_of(evaluation.model)
        steps = [step for step in evaluation.model.steps if not is_sampler(step[1])]  # type: ignore[union-attr]
        place = [step for _, step in steps].index(selector)
        columns, by_name = selector.get_support(indices=True).tolist(), hasattr(steps[0][1], "feature_names_in_")
        names = [str(name) for name in selector.get_feature_names_out()]
        if by_name and tuple(steps[0][1].feature_names_in_) != dataset.feature_names:
            raise InputError("These columns are not those of the evaluation: pass the data that it was made on.")
        named = by_name or sparse.issparse(dataset.X)
        inputs = dataset.feature_names if named else [f"x{column}" for column in range(dataset.X.shape[1])]
        if not hasattr(selector, "feature_names_in_"):
            names = list(map(Prepared(steps[:place]).renaming(np.empty((0, selector.n_features_in_)), inputs), names))
        origins = {name: column for column, name in enumerate(inputs)}
        for text, levels in _levels(steps[:place]).items():
            origins |= {level_name(text, level): origins.get(text, -1) for level in [*levels, "infrequent_sklearn"]}
        sources = list(dict.fromkeys(origins.get(name, -1) for name in names))
        unmixed = -1 not in sources and all(map(_works_by_column, leaves(steps[:place])))
        if name is None or name not in [reader.name for reader in registry().components("reader")]:
            name = dataset.kind if dataset.kind == "images" or (name is None and dataset.reading) else "table"
        return cls(
            selected=evaluation.selected,
            layout=dataset.layout,
            reader=name,
            scoring=evaluation.scoring,
            before=steps[:place],
            after=steps[place + 1 :],
            columns=columns,
            column_names=names,
            sources=sources if unmixed else None,
            by_name=by_name,
        )

    @property
    def estimator(self) -> Any:
        """The fitted classifier or regressor, which takes `features(X)`."""
        return self.after[0][1] if len(self.after) == 1 else Pipeline(self.after)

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
            return read(self.layout, path=path, **options)
        except InputError as error:
            if name != "table" or self.sources is None:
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
        names = self.layout.feature_names
        return list(names) if self.sources is None else [names[column] for column in sorted(self.sources)]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a class or a value for each row."""
        return self.estimator.predict(self._features(self._checked(X)))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probabilities of `classes_`, if the classifier has any."""
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{type(self.estimator).__name__} gives no probabilities: use predict.")
        return self.estimator.predict_proba(self._features(self._checked(X)))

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
        """Return the selected features as the estimator sees them: imputed, scaled and encoded."""
        return self._features(self.conformed(X))

    @property
    def _known_levels(self) -> dict[str, list[Any]]:
        """The training levels of the input columns, by the first encoder that meets them."""
        later = {name: known for name, known in _levels(self.after).items() if name in self.layout.text_columns}
        return later | _levels(self.before)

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

    def _features(self, conformed: Any) -> Any:
        import pandas as pd

        chosen = take_columns(Prepared(self.before).transform(conformed), self.columns)
        if (names := getattr(self.after[0][1], "feature_names_in_", None)) is not None:
            return chosen if is_frame(chosen) else pd.DataFrame(chosen, columns=names)
        return chosen.to_numpy() if is_frame(chosen) else chosen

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
            X = X.tocsr() if sparse.issparse(X) else np.asarray(X, dtype=object if texts else None)
            X = X.reshape(len(X), -1) if X.shape[1:] == self.layout.sample_shape and X.ndim > 2 else X
            if X.shape[1:] != (len(names),):
                raise InputError(f"The rows have shape {X.shape}, but the model takes {len(names):,} columns a row.")
            if not self.by_name:
                return X
            X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=names, copy=False)
        if marks := self.layout.reading.get("missing"):
            X = X.mask(X.isin([*marks, *pd.to_numeric(pd.Series(marks), errors="coerce").dropna()]))
        for name in texts:
            # An encoder would take another spelling of a known level for a new one, in silence.
            known = levels.get(name, [])
            exact, spellings = set(known), {_key(level): level for level in known}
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


def _works_by_column(step: Any) -> bool:
    passes_through = isinstance(step, preprocessing.FunctionTransformer) and step.func is None
    return isinstance(step, _BY_COLUMN) or passes_through or is_identity(step)


def _levels(steps: Steps) -> dict[str, list[Any]]:
    """Return the levels that each encoded column had in training."""
    encoders = [step for step in leaves(steps) if isinstance(step, _ENCODERS)]
    return {
        name: levels.tolist()
        for encoder in encoders
        for name, levels in zip(getattr(encoder, "feature_names_in_", ()), encoder.categories_, strict=False)
    }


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
