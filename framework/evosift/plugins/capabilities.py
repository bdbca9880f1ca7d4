"""What a component may offer beyond the contract of its kind. It has a capability if it has the members."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from evosift.data.dataset import Dataset
from evosift.data.features import Feature

# Classifiers


@runtime_checkable
class HasRegressor(Protocol):
    def as_regressor(self) -> Any:
        """Return the unfitted regressor that takes this classifier's place for a continuous target."""


@runtime_checkable
class BreaksTiesByOrder(Protocol):
    ties_by_order: bool
    """True if ties go to the earlier training row."""


@runtime_checkable
class HasColumnBlocks(Protocol):
    def column_blocks(self, names: Sequence[str]) -> Sequence[str] | None:
        """Return a label for each column. Columns with one label are selected together."""


@runtime_checkable
class FollowsColumns(Protocol):
    def for_columns(self, names: Sequence[str], columns: Any) -> Any:
        """Return an unfitted copy for the table cut to those positions."""


@runtime_checkable
class TakesRawColumns(Protocol):
    takes_raw_columns: bool
    """True if it needs no imputer and no encoder. Once fitted, `levels_` has the levels of text columns by position."""


def takes_raw_columns(estimator: Any) -> bool:
    return isinstance(estimator, TakesRawColumns) and estimator.takes_raw_columns


@runtime_checkable
class KnowsLevels(Protocol):
    def levels_by_name(self) -> dict[str, list[Any]]:
        """Return the values that a fitted estimator knows for each column of categories, a gap included."""


@runtime_checkable
class IsTunedForASubset(Protocol):
    def for_selection(self, problem: Any, columns: Sequence[int], in_folds: Sequence[Sequence[int]]) -> Any:
        """Return an unfitted copy with its settings chosen for the selected columns of a `Problem`.

        `in_folds`, unless empty, has the columns that each split would have selected without its test rows.
        """


@runtime_checkable
class HasAQuickVersion(Protocol):
    def quick_version(self) -> Any:
        """Return an unfitted model that is much cheaper to fit, and misses a feature about as much as this one."""


@runtime_checkable
class Drawable(Protocol):
    def plot(self, ax: Any, X: Any, y: NDArray[Any]) -> Any:
        """Draw the fitted model over some rows."""


@runtime_checkable
class MayBeLinear(Protocol):
    def linear_scores(self, X: Any) -> NDArray[np.float64] | None:
        """Return each class's log probability up to a constant a row, or the values. None says that it is not linear.

        A formula is read off these scores, and is kept only if it reproduces them for rows near and far.
        """


@runtime_checkable
class ChecksItsState(Protocol):
    def has_sound_state(self) -> bool:
        """Tell whether fitted attributes, which may come from a file, are safe for compiled code to follow."""


# Extractors, before a fit


@runtime_checkable
class DependsOnTheDataset(Protocol):
    def for_dataset(self, dataset: Dataset) -> Any:
        """Return the unfitted extractor that takes this one's place. It may look at kinds and shapes, not at values."""


@runtime_checkable
class TakesPadding(Protocol):
    takes_padding: bool
    """True if it reads NaN in signals and images itself, so that nothing is imputed before it."""


@runtime_checkable
class Standardises(Protocol):
    standardises: bool
    """True if its features have one scale whatever the units of the channels."""


# Extractors, once fitted


@runtime_checkable
class NamesFeatures(Protocol):
    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return a distinct name for each output."""


@runtime_checkable
class SaysIfFixed(Protocol):
    features_are_fixed_: bool
    """True if a name means the same function of the input in every fit."""


@runtime_checkable
class KeepsColumns(Protocol):
    keeps_columns: bool
    """True if it puts out its input as it is, fitted or not."""


@runtime_checkable
class DescribesFeatures(NamesFeatures, Protocol):
    def describe_features(self, indices: Sequence[int]) -> list[Feature]:
        """Return those outputs with their channel, band and interval."""


@runtime_checkable
class Restrictable(Protocol):
    def transform_only(self, X: Any, indices: Sequence[int]) -> NDArray[np.float64]:
        """Return `transform(X)[:, indices]` as an array, without the work for the other features."""


@runtime_checkable
class HasAtoms(NamesFeatures, Protocol):
    n_features_in_: int

    def atoms(self, indices: Sequence[int]) -> NDArray[np.float64]:
        """Return each feature's waveform or image in input space."""


@runtime_checkable
class Pools(NamesFeatures, Protocol):
    n_features_in_: int

    def pooled_from(
        self, row: Any, index: int
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.float64] | None]:
        """Return what a feature pools in one row: a filter's output, the region, and the input if it lies alike.

        Each has the shape (height, width), where a signal's height is 1.
        """


@runtime_checkable
class HasBands(Protocol):
    bands_: Sequence[str]
    """Each output's band. Such features are local in time or space."""


@runtime_checkable
class HasTiles(Protocol):
    def tiles(self, indices: Sequence[int] | None = None) -> NDArray[np.float64] | None:
        """Return rectangles `t0, t1, f0, f1` in time and frequency, or None for images."""


@runtime_checkable
class HasSpectrum(Protocol):
    eigenvalues_: NDArray[np.float64]
    """Falling variances, in the order of the outputs."""


# Searches and fitness functions


@runtime_checkable
class EndsByItself(Protocol):
    def planned_evaluations(self, space: Any) -> int:
        """Return the most subsets that the search will ask for, which replaces the default budget."""


@runtime_checkable
class BeginsAtThePrior(Protocol):
    begins_at_the_prior: bool
    """True says that a search rates the prior's starts first, so that a short one will do where they are proved."""


@runtime_checkable
class SaysIfRefinable(Protocol):
    refinable: bool
    """False keeps the fitness from refining this search's result."""


@runtime_checkable
class Refines(Protocol):
    def refine(self, problem: Any, subset: tuple[int, ...]) -> tuple[int, ...]:
        """Return what to select in place of the fittest subset."""
