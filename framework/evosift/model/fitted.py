"""A procedure after its fit. One of these serves a fold, the report and the stored model alike."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from evosift.data.arrays import as_table, is_frame, take_columns, with_names
from evosift.data.features import Feature
from evosift.model.preparation import Steps, transform
from evosift.model.threshold import Threshold
from evosift.plugins.capabilities import Restrictable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedProcedure:
    """All that new rows go through, without the search that chose it.

    Attributes
    ----------
    before, after : list of (name, estimator)
        The fitted steps before and after the selection.
    columns : list of int
        The selected columns of what `before` puts out.
    origins : list of Feature
        The name and origin of each of `columns`. Empty if there was no selector.
    selected : list of str
        The selected features, a group counting as one.
    input_names : list of str or None
        The columns of the DataFrame that it was fitted on, if it was.
    threshold : Threshold or None
        What decides between two classes, in place of the estimator's own `predict`.
    """

    before: Steps
    columns: list[int]
    origins: list[Feature]
    selected: list[str]
    after: Steps
    input_names: list[str] | None
    threshold: Threshold | None = None

    @property
    def estimator(self) -> Any:
        """The fitted classifier or regressor."""
        return self.after[0][1] if len(self.after) == 1 else Pipeline(self.after)

    @property
    def column_names(self) -> list[str]:
        return [feature.name for feature in self.origins]

    @property
    def sources(self) -> list[int] | None:
        """The input columns behind `columns`, or None where an extractor mixes them."""
        if any(feature.columns is None for feature in self.origins):
            return None
        return list(dict.fromkeys(column for feature in self.origins for column in feature.columns or ()))

    def decide(self, features: Any) -> Any:
        """Return a class or a value for each row of the selected features."""
        estimator = self.estimator
        if self.threshold is None:
            return estimator.predict(features)
        return self.threshold.decide(estimator.predict_proba(features), estimator.classes_)

    def candidates(self, X: Any) -> Any:
        """Return all the features of new rows, among which the selector chose."""
        features = as_table(transform(self.before, X))
        return with_names(features) if self.origins else features

    def chosen(self, X: Any) -> Any:
        """Return the selected features of new rows, in the form that the estimator was fitted on."""
        import pandas as pd

        if self.before and isinstance(extractor := self.before[-1][1], Restrictable):
            chosen: Any = extractor.transform_only(transform(self.before[:-1], X), self.columns)
        else:
            chosen = take_columns(self.candidates(X), self.columns)
        if (names := getattr(self.after[0][1], "feature_names_in_", None)) is not None:
            return chosen if is_frame(chosen) else pd.DataFrame(chosen, columns=names)
        has_only_numbers = is_frame(chosen) and all(dtype.kind == "f" for dtype in chosen.dtypes)
        return chosen.to_numpy() if has_only_numbers else chosen
