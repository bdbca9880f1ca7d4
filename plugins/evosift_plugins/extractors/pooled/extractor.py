"""The extractor `pooled`."""

import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evosift import Count, Feature, InputError, NonNegative, check_options
from evosift.scoring import one_blas_thread
from evosift_plugins.extractors.base import (
    LARGEST_VALUE,
    DenseExtractor,
    Floats,
    Indices,
    check_values,
    feature_indices,
)
from evosift_plugins.extractors.basis import Kind, Shape
from evosift_plugins.extractors.labels import target_columns
from evosift_plugins.extractors.pooled.dictionary import Entry, dictionary
from evosift_plugins.extractors.pooled.filters import SPECTRUM, Batch, Step, outputs
from evosift_plugins.extractors.pooled.pooling import FLOOR, Pooling
from evosift_plugins.extractors.pooled.screening import balanced_sample, survivors
from evosift_plugins.extractors.pooled.statistics import Statistic
from evosift_plugins.extractors.pooled.wording import Wording
from evosift_plugins.extractors.tree import check_output, sides_and_channels

MAX_ROW, MAX_VALUES, MAX_CHANNELS = 2**20, 2**29, 512
"""The most values in a row, the most in all training rows, and the most channels."""

_USUAL_CELLS, _FEWEST_KEPT, _MOST_KEPT, _FEWEST_A_CHANNEL = 2**20, 128, 1000, 8
_SCREENED_VALUES, _FEWEST_SCREENED, _MOST_SCREENED = 2**21, 100, 1000
_CONSTANT = 1e-6  # A spread below this share of a filter's magnitude is rounding, as in the mean of centred signals.


class Pooled(DenseExtractor):
    """Shift-tolerant features of signals and images: short filters at every scale, pooled over the whole and its parts.

    Each channel offers about 10,000 features. `fit` screens them on a sample of the rows, and `transform` returns the
    survivors, standardised, best first. NaN at the end of a signal is padding, and other gaps are bridged.

    Parameters
    ----------
    keep : int, optional
        How many features survive, shared equally among the channels. By default 1,000, falling to 128 between 1,048 and
        8,192 rows, and at least 8 a channel.
    shape : sequence of int, optional
        `(length,)` or `(length, channels)` of a signal, `(height, width)` or `(height, width, channels)` of an image.
    kind : {"auto", "signals", "images"}
        "auto" takes a shape of two or three numbers for an image's.
    rate : float, optional
        Samples a second, for names in Hz and seconds.
    channels : sequence of str, optional
        The channels' names, with which those of their features start.

    Notes
    -----
    A feature is one filter's output, on one channel, pooled over a region by one statistic. `fit` needs `y`.

    **Statistics** are the mean, maximum, minimum, share above a percentile, skewness, and the logarithms of the mean
    magnitude, RMS, standard deviation and kurtosis. Not every filter takes all of them.

    **Filters** are of four kinds:

    - None at all. That gives plain statistics, and the samples themselves or the means of 64 runs of them. Of an image
      it gives the pixels, or the means of 32 x 32 blocks and of 10 x 10.
    - Undecimated wavelets. Signals get `db1`, `db2` and `sym4` to 10 levels, with each band split once more. Images get
      `db1` and `db2` in three orientations. A short filter's band is nominal, since it leaks.
    - The 84 patterns of MiniRocket (Dempster, Schmidt and Webb 2021), at up to 8 spacings. Images of up to 4,096 pixels
      get them as 3 x 3 squares, at up to 4 spacings.
    - Spectra of a signal, and of each `sym4` band's envelope, in up to 128 equal bands and in quarter octaves.

    **Regions** are the whole, its halves and its quarters, overlapping by half. Filters mirror the edges. A padded
    signal is not resampled: a region is a share of its own length.

    **Names** are in samples and cycles per sample, unless there is a rate. In
    `share of pattern ---+++--- (0.9 s) above percentile 88`, the pattern has nine taps over 0.9 s, with + for 2 and -
    for -1, and the percentile is that of the filter's output on the training rows. The report draws each of the first
    60 selected features on an example of each class, for up to 6 classes of signals or 10 of images.

    **Fitting** computes all features of one channel at a time, on 100 to 1,000 training rows that take the classes in
    turn. Ridge regression then drops the lighter half of them until `keep` remain.

    - The screening is repeated in each outer fold, so the held-out estimate is fair. The search's inner folds share it,
      which makes the search's own score more optimistic. It ignores row weights.
    - Thresholds belong to a fit, so the report gives no stability between folds.
    - A fitted model runs only the filters of its selected features. With side columns, or `scale=after`, it computes
      all `keep`.
    - More than 1,048,576 values in a row, 536,870,912 in all, or 512 channels are refused before any filtering.

    Examples
    --------
    >>> rng, time = np.random.default_rng(0), np.arange(200) / 1000
    >>> pitch = np.tile([50, 120], 20)
    >>> X = np.sin(2 * np.pi * (pitch[:, None] * time + rng.random((40, 1)))) + rng.normal(size=(40, 200))
    >>> Pooled(keep=5, rate=1000).fit(X, pitch).transform(X).shape
    (40, 5)
    """

    takes_padding = True
    standardises = True

    def __init__(
        self,
        *,
        keep: Count | None = None,
        shape: Shape = None,
        kind: Kind = "auto",
        rate: NonNegative | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        self.keep = keep
        self.shape = shape
        self.kind = kind
        self.rate = rate
        self.channels = channels

    @one_blas_thread()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Screen the dictionary, one channel at a time, by how well it predicts `y`."""
        check_options(self)
        X = self._rows(X, reset=True)
        sides, self.n_channels_ = sides_and_channels(self.shape, self.kind, X.shape[1])
        self.sides_ = list(sides)
        self._check_training_rows(X)
        keep = self.keep or int(np.clip(_USUAL_CELLS // len(X), _FEWEST_KEPT, _MOST_KEPT))
        quota = max(keep // self.n_channels_, 1 if self.keep else _FEWEST_A_CHANNEL)
        check_output(len(X), min(quota, len(dictionary(sides))) * self.n_channels_)

        targets = target_columns(y, len(X), "Pooled")
        strata = targets.argmax(axis=1)
        size = np.clip(_SCREENED_VALUES // X.shape[1], _FEWEST_SCREENED, _MOST_SCREENED)
        sample = balanced_sample(strata, max(int(size), min(3 * targets.shape[1], _MOST_SCREENED)))
        pooling, rows = Pooling.of(dictionary(sides), sides), X[sample]
        found = [self._screen(pooling, rows, channel, targets[sample], quota) for channel in range(self.n_channels_)]
        ranks, *fields = map(np.concatenate, zip(*found, strict=True))
        chosen, self.channel_of_, self.levels_, self.means_, self.scales_ = (
            field[np.argsort(ranks, kind="stable")] for field in fields
        )
        # A stored model spells its entries out, so that it does not depend on the dictionary of a later version.
        self.entries_ = [json.dumps(dictionary(sides)[index]) for index in chosen]
        self.lengths_differ_ = len(sides) == 1 and bool(np.isnan(X[:, -self.n_channels_ :]).any())
        self.names_ = _distinct([feature.name for feature in self._described(np.arange(len(chosen)))])
        self.features_are_fixed_ = False  # Thresholds and scales are those of the training rows.
        return self

    def transform(self, X: Any) -> Floats:
        """Return the surviving features of each row."""
        check_is_fitted(self)
        return self.transform_only(X, np.arange(len(self.entries_)))

    def transform_only(self, X: Any, indices: ArrayLike) -> Floats:
        """Return the given features of each row, running only their filters, on only their channels."""
        check_is_fitted(self)
        X, indices = self._rows(X, reset=False), feature_indices(indices, len(self.entries_))
        _check_known_values(X)
        features = np.empty((len(X), len(indices)))
        for channel in np.unique(self.channel_of_[indices]):
            places = np.flatnonzero(self.channel_of_[indices] == channel)
            own = indices[places]
            pooling = Pooling.of(self.entries(own), tuple(self.sides_))
            features[:, places] = pooling.features(self._channel(X, channel), self.levels_[own])
        features -= self.means_[indices]
        features /= self.scales_[indices]
        return features

    def describe_features(self, indices: ArrayLike) -> list[Feature]:
        """Return the given features, with their channel if there are several and, for signals, band and interval."""
        check_is_fitted(self)
        indices = feature_indices(indices, len(self.entries_))
        described = zip(indices, self._described(indices), strict=True)
        return [Feature(**vars(feature) | {"name": self.names_[index]}) for index, feature in described]

    def pooled_from(self, row: ArrayLike, index: int) -> tuple[Floats, NDArray[np.bool_], Floats | None]:
        """Return for one row what a feature pools: its filter's output, the region, and the channel that went in.

        The last is None for a spectrum, which does not lie along it.
        """
        from evosift_plugins.extractors.pooled.kernels import span

        (entry,) = self.entries([index])
        batch = Batch.of(self._channel(np.reshape(row, (1, -1)), self.channel_of_[index]), tuple(self.sides_))
        (output,) = outputs(batch, [entry.filter])
        source, values = (stage.values[0, :, : stage.widths[0]] for stage in (batch, output))
        inside = np.zeros(values.shape, bool)
        inside[slice(*span(*entry.region[:2], len(values))), slice(*span(*entry.region[2:], values.shape[1]))] = True
        return values, inside, None if SPECTRUM in entry.filter else source

    def _screen(self, pooling: Pooling, X: Floats, channel: int, targets: Floats, keep: int) -> tuple[Any, ...]:
        """Return of one channel's survivors the ranks, places in the dictionary, channel, levels, means and scales."""
        rows = self._channel(X, channel)
        levels = pooling.levels(rows)
        features = pooling.features(rows, levels)
        means, scales = features.mean(axis=0), features.std(axis=0)
        is_linear = pooling.statistics <= Statistic.MINIMUM
        scales[scales <= _CONSTANT * np.where(is_linear, levels / FLOOR, 1)] = np.inf
        features -= means
        features /= scales
        best = survivors(features, targets, keep)
        best = best[np.isfinite(scales[best]) | (best == best[0])]
        return np.arange(len(best)), best, np.full(len(best), channel), levels[best], means[best], scales[best]

    def _check_training_rows(self, X: Floats) -> None:
        if len(X) < 2:
            raise InputError("Pooled cannot be fitted on 1 sample: give it two rows or more.")
        if self.channels is not None and len(self.channels) != self.n_channels_:
            raise InputError(f"channels has {len(self.channels)} name(s) for {self.n_channels_}: name each channel.")
        for count, limit, what, remedy in (
            (X.shape[1], MAX_ROW, "values in a row", "cut the signals into windows, or shrink the images"),
            (X.size, MAX_VALUES, "values in all", "use fewer rows, or a lower rate"),
            (self.n_channels_, MAX_CHANNELS, "channels", "give signals the shape (length, channels), or use fewer"),
        ):
            if count > limit:
                raise InputError(f"The extractor pooled takes up to {limit:,} {what}, not {count:,}: {remedy}.")
        _check_known_values(X)

    def _channel(self, X: Floats, channel: int) -> Floats:
        return X[:, channel :: self.n_channels_]

    def entries(self, indices: Indices | list[int]) -> list[Entry]:
        """Return the filter, region and statistic of the given features."""
        return [
            Entry(tuple(Step(*step) for step in steps), tuple(region), Statistic(statistic), percentile)
            for steps, region, statistic, percentile in (json.loads(self.entries_[index]) for index in indices)
        ]

    def _described(self, indices: Indices) -> list[Feature]:
        wording, several = Wording(tuple(self.sides_), self.rate, self.lengths_differ_), self.n_channels_ > 1
        names = self.channels or [f"ch{channel}" if several else "" for channel in range(self.n_channels_)]
        return [
            wording.feature(entry, channel if several else None, names[channel])
            for entry, channel in zip(self.entries(indices), self.channel_of_[indices].tolist(), strict=True)
        ]

    def _names(self) -> list[str]:
        return self.names_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _check_known_values(X: Floats) -> None:
    """Refuse infinity and values too large to square. NaN is a gap."""
    if X.dtype.kind == "f" and max(np.fmax.reduce(X, axis=None), -np.fmin.reduce(X, axis=None)) > np.float64(
        LARGEST_VALUE
    ):
        check_values(np.where(np.isnan(X), 0, X))


def _distinct(names: list[str]) -> list[str]:
    """Number the names that rounding has made equal."""
    seen: dict[str, int] = {}
    distinct = []
    for name in names:
        seen[name] = seen.get(name, 0) + 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
