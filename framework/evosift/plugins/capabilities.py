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
    """A classifier that also serves values. A bare selector asks only if it was given the classifier's name."""

    def as_regressor(self) -> Any:
        """Return the unfitted regressor that takes this classifier's place for a continuous target."""


@runtime_checkable
class BreaksTiesByOrder(Protocol):
    """A classifier whose answers depend on the order of the rows. Rows that are sorted by label are then shuffled."""

    ties_by_order: bool
    """True if ties go to the earlier training row."""


@runtime_checkable
class HasColumnBlocks(Protocol):
    """A classifier whose columns come in blocks, which are selected whole unless the user gives `feature_groups`."""

    def column_blocks(self, names: Sequence[str]) -> Sequence[str] | None:
        """Return a label for each column. Columns with one label are selected together."""


@runtime_checkable
class FollowsColumns(Protocol):
    """An estimator whose settings refer to columns. Its method replaces `clone`, and folds then run in threads."""

    def for_columns(self, names: Sequence[str], columns: Any) -> Any:
        """Return an unfitted copy for the table cut to those positions."""


@runtime_checkable
class TakesRawColumns(Protocol):
    """An estimator that takes text and gaps, so that the command neither encodes nor imputes a table."""

    takes_raw_columns: bool
    """True if it needs no imputer and no encoder. Once fitted, `levels_` has the levels of text columns by position."""


def takes_raw_columns(estimator: Any) -> bool:
    return isinstance(estimator, TakesRawColumns) and estimator.takes_raw_columns


@runtime_checkable
class KnowsLevels(Protocol):
    """An estimator by whose levels a stored model matches spellings, and warns of new ones."""

    def levels_by_name(self) -> dict[str, list[Any]]:
        """Return the values that a fitted estimator knows for each column of categories, a gap included."""


@runtime_checkable
class IsTunedForASubset(Protocol):
    """An estimator that is tuned once the subset is known. The result becomes the selector's `estimator_`."""

    def for_selection(self, problem: Any, columns: Sequence[int], in_folds: Sequence[Sequence[int]]) -> Any:
        """Return an unfitted copy with its settings chosen for the selected columns of a `Problem`.

        `in_folds`, unless empty, has the columns that each split would have selected without its test rows.
        """


@runtime_checkable
class HasAQuickVersion(Protocol):
    """An estimator with a cheaper likeness, on which the loss without each feature is measured."""

    def quick_version(self) -> Any:
        """Return an unfitted model that is much cheaper to fit, and misses a feature about as much as this one."""


@runtime_checkable
class KnowsItsCost(Protocol):
    def refuse_if_too_long(self, y: NDArray[Any], splits: Sequence[Any]) -> None:
        """Raise an `InputError` if predicting the test rows of these splits would take hours. No feature exists yet."""


@runtime_checkable
class Drawable(Protocol):
    """A classifier that the report can draw, on a matplotlib Axes."""

    def plot(self, ax: Any, X: Any, y: NDArray[Any]) -> Any:
        """Draw the fitted model over some rows."""


@runtime_checkable
class MayBeLinear(Protocol):
    """An estimator that the report may give as a formula."""

    def linear_scores(self, X: Any) -> NDArray[np.float64] | None:
        """Return each class's log probability up to a constant a row, or the values. None says that it is not linear.

        A formula is read off these scores, and is kept only if it reproduces them for rows near and far.
        """


@runtime_checkable
class ChecksItsState(Protocol):
    """An estimator that is checked on loading, and refused if it says no."""

    def has_sound_state(self) -> bool:
        """Tell whether fitted attributes, which may come from a file, are safe for compiled code to follow."""


# Extractors, before a fit


@runtime_checkable
class DependsOnTheDataset(Protocol):
    """An extractor that stands for another, as `auto` does."""

    def for_dataset(self, dataset: Dataset) -> Any:
        """Return the unfitted extractor that takes this one's place. It may look at kinds and shapes, not at values."""


@runtime_checkable
class TakesPadding(Protocol):
    """An extractor that takes signals of unequal lengths."""

    takes_padding: bool
    """True if it reads NaN in signals and images itself, so that nothing is imputed before it."""


@runtime_checkable
class Standardises(Protocol):
    """An extractor before which no channel need be scaled."""

    standardises: bool
    """True if its features have one scale whatever the units of the channels."""


# Extractors, once fitted


@runtime_checkable
class NamesFeatures(Protocol):
    """An extractor that names its features, as every one must."""

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return a distinct name for each output."""


@runtime_checkable
class SaysIfFixed(Protocol):
    """An extractor whose selections may be compared between folds, which gives the report its stability figure."""

    features_are_fixed_: bool
    """True if a name means the same function of the input in every fit."""


@runtime_checkable
class KeepsColumns(Protocol):
    """An extractor that extracts nothing."""

    keeps_columns: bool
    """True if it puts out its input as it is, fitted or not."""


@runtime_checkable
class DescribesFeatures(NamesFeatures, Protocol):
    """An extractor that says where in a signal or an image each feature lies."""

    def describe_features(self, indices: Sequence[int]) -> list[Feature]:
        """Return those outputs with their channel, band and interval."""


@runtime_checkable
class Restrictable(Protocol):
    """An extractor that can compute the selected features alone, which makes a fitted model quicker."""

    def transform_only(self, X: Any, indices: Sequence[int]) -> NDArray[np.float64]:
        """Return `transform(X)[:, indices]` as an array, without the work for the other features."""


@runtime_checkable
class HasAtoms(NamesFeatures, Protocol):
    """An extractor whose features the report can draw as waveforms or images."""

    n_features_in_: int

    def atoms(self, indices: Sequence[int]) -> NDArray[np.float64]:
        """Return each feature's waveform or image in input space."""


@runtime_checkable
class Pools(NamesFeatures, Protocol):
    """An extractor whose features the report can draw on examples of each class."""

    n_features_in_: int

    def pooled_from(
        self, row: Any, index: int
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.float64] | None]:
        """Return what a feature pools in one row: a filter's output, the region, and the input if it lies alike.

        Each has the shape (height, width), where a signal's height is 1.
        """


@runtime_checkable
class HasBands(Protocol):
    """An extractor whose features can form the blocks of `apcc`."""

    bands_: Sequence[str]
    """Each output's band. Such features are local in time or space."""


@runtime_checkable
class HasTiles(Protocol):
    """An extractor whose features the report can draw in the plane of time and frequency."""

    def tiles(self, indices: Sequence[int] | None = None) -> NDArray[np.float64] | None:
        """Return rectangles `t0, t1, f0, f1`, in samples and in shares of the Nyquist frequency. None for images."""


@runtime_checkable
class HasSpectrum(Protocol):
    """An extractor for which the report can draw a scree plot."""

    eigenvalues_: NDArray[np.float64]
    """Falling variances, in the order of the outputs. They may go on past them."""


# Searches and fitness functions


@runtime_checkable
class EndsByItself(Protocol):
    """A search that knows its own length."""

    def planned_evaluations(self, space: Any) -> int:
        """Return the most subsets that the search will ask for, which replaces the default budget."""


@runtime_checkable
class BeginsAtThePrior(Protocol):
    """A search that makes use of a proved start."""

    begins_at_the_prior: bool
    """True says that a search rates the prior's starts first, so that a short one will do where they are proved."""


@runtime_checkable
class MayEndEarly(Protocol):
    may_end_early: bool
    """If true of both the search and the fitness, a default budget ends once the best fitness has levelled off."""


@runtime_checkable
class SaysIfRefinable(Protocol):
    """A search whose result must stand as it is, as those of the baselines `ranked` and `random` must."""

    refinable: bool
    """False keeps the fitness from refining this search's result."""


@runtime_checkable
class Refines(Protocol):
    """A fitness with a last step. `choose="best"` selects what it returns, which must meet the limits."""

    def refine(self, problem: Any, subset: tuple[int, ...]) -> tuple[int, ...]:
        """Return what to select in place of the fittest subset."""
