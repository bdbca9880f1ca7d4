"""The selected features of signals and images, drawn where they lie. The Axes are handled as in `plots`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.model.preparation import leaves
from evosift.model.stored import Model
from evosift.plugins.capabilities import HasAtoms, HasBands, HasTiles, Pools
from evosift.report import pooled_pictures
from evosift.report.axes import BLUE, GREY, ORANGE, framed, legible, name_lines, name_ticks
from evosift.report.final_model import model_of
from evosift.scoring import Floats
from evosift.study import Evaluation

_MOST_IMAGES, _MOST_WAVEFORMS, _MOST_CLASSES = 24, 12, 10
_MOST_VALUES = 5_000_000  # Means are taken over a sample of rows that holds about so many.


@dataclass(frozen=True)
class Located:
    """The selected features that lie in a signal or an image.

    Attributes
    ----------
    extractor : transformer or None
        None if they are the samples or pixels themselves.
    indices : list of int
        Their positions among the extractor's outputs, or in a row.
    """

    extractor: Any
    indices: list[int]
    names: list[str]

    @classmethod
    def of(cls, model: Model) -> Located | None:
        if model.layout.sample_shape is None:
            return None
        size = int(np.prod(model.layout.sample_shape))
        if model.sources is not None:
            indices = [column for column in model.sources if column < size]
            return cls(None, indices, [model.layout.feature_names[column] for column in indices]) if indices else None
        for step in leaves(model.before):
            if isinstance(step, HasAtoms | Pools) and step.n_features_in_ == size:
                offered = {name: index for index, name in enumerate(step.get_feature_names_out())}
                if names := [name for name in model.column_names if name in offered]:
                    return cls(step, [offered[name] for name in names], names)
        return None

    @property
    def has_tiles(self) -> bool:
        return isinstance(self.extractor, HasTiles) and self.extractor.tiles(self.indices) is not None

    def inches_high(self, kind: str) -> float:
        if isinstance(self.extractor, Pools):
            return pooled_pictures.inches_high(len(self.indices), kind)
        return 3.2 if len(self.indices) < 5 else 4.4

    def caption(self, kind: str) -> str:
        if isinstance(self.extractor, Pools):
            return pooled_pictures.caption(len(self.indices), kind)
        if self.extractor is None:
            where = "pixels on the mean image" if kind == "images" else "samples on the mean signals"
            return f"The selected {where}."
        most = _MOST_IMAGES if kind == "images" else _MOST_WAVEFORMS
        which = f"The first {most} selected features" if len(self.indices) > most else "The selected features"
        where = "as images" if kind == "images" else "as waveforms, with the mean signals"
        return f"{which} {where}. Each is drawn to its own scale."


def plot_features(evaluation: Evaluation, dataset: Dataset, ax: Any = None) -> Any:
    """Draw the selected pixels on the mean image, eigenfaces or image atoms, or waveforms with class-mean signals."""
    located = Located.of(model_of(evaluation, dataset))
    if located is None:
        raise InputError("No selected feature lies in a signal or an image: use plot_frequency.")
    return draw_features(located, dataset, ax)


def plot_tiling(evaluation: Evaluation, dataset: Dataset, ax: Any = None) -> Any:
    """Draw a wavelet basis's tiling of time and frequency, with the selected tiles filled."""
    located = Located.of(model_of(evaluation, dataset))
    if located is None or not located.has_tiles:
        raise InputError("Only wavelet features of signals have tiles: use an extractor such as best_basis.")
    return draw_tiling(located, dataset, ax)


def draw_features(located: Located, dataset: Dataset, ax: Any) -> Any:
    if isinstance(located.extractor, Pools):
        return pooled_pictures.draw_pooled(located.extractor, located.indices, located.names, dataset, ax)
    if dataset.kind != "images":
        return _signals(located, dataset, ax)
    ax = framed(ax)
    ax.set_axis_off()
    shape = dataset.sample_shape or ()
    mean = _unit(_mean(dataset, np.arange(len(dataset.y))).reshape(*shape[:2], -1))
    mean = mean if mean.shape[2] == 3 else mean.mean(axis=2, keepdims=True).repeat(3, axis=2)
    return _pixels(located, mean, shape, ax) if located.extractor is None else _mosaic(located, mean, ax)


def draw_tiling(located: Located, dataset: Dataset, ax: Any) -> Any:
    from matplotlib.collections import PolyCollection

    ax = framed(ax, "Time (samples)", "Frequency (share of Nyquist)")
    tiles = located.extractor.tiles()
    end, length = tiles[:, 1].max(), (dataset.sample_shape or (0,))[0]
    corners = tiles[:, [[0, 2], [1, 2], [1, 3], [0, 3]]]
    # A dictionary, or several channels, cover the plane more than once, and all their outlines would say nothing.
    if np.sum((tiles[:, 1] - tiles[:, 0]) * (tiles[:, 3] - tiles[:, 2])) <= end * 1.001:
        ax.add_collection(PolyCollection(corners, facecolors="none", edgecolors=GREY, linewidths=0.35))
    ax.add_collection(PolyCollection(corners[located.indices], facecolors=ORANGE, edgecolors=ORANGE, alpha=0.75))
    if end > length:
        ax.axvspan(length, end, color=GREY, alpha=0.2, linewidth=0)
    ax.set(xlim=(0, end), ylim=(0, 1))
    return ax


def _pixels(located: Located, mean: Floats, shape: tuple[int, ...], ax: Any) -> Any:
    from matplotlib.collections import PolyCollection

    ax.imshow(mean, interpolation="nearest")
    rows, columns = np.unravel_index(located.indices, shape)[:2]
    half = max(0.42, max(shape[:2]) / 110)  # One pixel of a large image would be too small to see.
    squares = np.column_stack([columns, rows])[:, None] + half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    ax.add_collection(PolyCollection(squares, facecolors="none", edgecolors="#ff6a1f", linewidths=1.6), autolim=False)
    return ax


def _mosaic(located: Located, mean: Floats, ax: Any) -> Any:
    (height, width, _), indices = mean.shape, located.indices[:_MOST_IMAGES]
    across = min(len(indices), int(np.ceil(np.sqrt(2 * len(indices) * height / width))), 8)
    step_x, step_y = width + max(1, width // 12), height + max(2, height // 4)
    canvas = np.ones((-(-len(indices) // across) * step_y, across * step_x, 3))
    labels, families = legible(located.names[:_MOST_IMAGES])
    for place, (index, label) in enumerate(zip(indices, labels, strict=True)):
        atom = located.extractor.atoms([index]).reshape(height, width, -1)
        if isinstance(located.extractor, HasBands):  # A wavelet is local, so it needs the mean image to place it.
            weights = atom.sum(axis=2, keepdims=True) / (np.abs(atom).max() or 1)
            ink, cover = np.where(weights > 0, [0.9, 0.25, 0.05], [0.05, 0.35, 0.85]), np.abs(weights).clip(0, 1)
            image, label = (0.45 + 0.55 * mean) * (1 - cover) + ink * cover, "\n".join(label.rsplit("_", 1))
        else:
            image = _unit(atom if atom.shape[2] == 3 else atom.mean(axis=2, keepdims=True))
        top, left = place // across * step_y, place % across * step_x
        canvas[top : top + height, left : left + width] = image
        size = 6 if len(label) > 13 and across > 3 else 8
        ax.text(left + width / 2 - 0.5, top + height - 0.3, label, ha="center", va="top", size=size, family=families)
    ax.imshow(canvas, interpolation="nearest" if max(height, width) < 48 else "antialiased")
    return ax


def _signals(located: Located, dataset: Dataset, ax: Any) -> Any:
    length = (dataset.sample_shape or (0,))[0]
    classes = np.unique(dataset.y) if dataset.task == "classification" else np.empty(0)
    members = {label: np.flatnonzero(dataset.y == label) for label in classes.tolist()} or {
        "mean": np.arange(len(dataset.y))
    }
    means = np.array([_mean(dataset, rows) for rows in members.values()])
    n_channels = means.shape[1] // length

    def by_channel(rows: Floats) -> Floats:
        """Lay the channels end to end, with a gap that breaks the line."""
        channels = rows.reshape(len(rows), length, n_channels).transpose(0, 2, 1)
        return np.pad(channels, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan).reshape(len(rows), -1)

    ax = framed(ax, "Sample" if n_channels == 1 else f"Channels end to end, {length:,} samples each")
    few = len(members) <= _MOST_CLASSES
    lines = ax.plot(by_channel(means).T, linewidth=1.4 if few else 0.6, color=None if few else GREY)
    if few:
        name_lines(ax, lines, members, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1, borderaxespad=0)
    if located.extractor is None:
        times, channels = np.divmod(located.indices, n_channels)
        at = times + channels * (length + 1)
        ax.vlines(at, 0, 1, transform=ax.get_xaxis_transform(), color="black", alpha=0.45, linewidth=1, zorder=0)
    else:
        atoms = located.extractor.atoms(located.indices[:_MOST_WAVEFORMS])
        atoms = by_channel(atoms / np.maximum(np.abs(atoms).max(axis=1, keepdims=True), 1e-300))
        low, high = means.min(), means.max()
        step = (high - low or 1) * min(0.35, 1.8 / len(atoms))
        levels = low - step * (np.arange(len(atoms)) + 0.8)
        ax.plot((levels[:, None] + 0.48 * step * atoms).T, color=BLUE if not few else "#333f4c", linewidth=1)
        ticks = [(high + low) / 2, *levels]
        name_ticks(ax.yaxis, ticks, ["mean signals", *located.names[:_MOST_WAVEFORMS]], fontsize=8)
    if n_channels > 1:
        starts = np.arange(n_channels) * (length + 1)
        ax.vlines(starts[1:] - 1, 0, 1, transform=ax.get_xaxis_transform(), color=GREY, linestyle=":", linewidth=0.7)
        shown = range(0, n_channels, -(-n_channels // 10))
        ax.set_xticks(starts[shown] + length / 2, [f"ch{channel}" for channel in shown])
    ax.margins(x=0.01)
    return ax


def _mean(dataset: Dataset, rows: NDArray[np.intp]) -> Floats:
    """Return the mean signal or image of some rows, leaving out gaps."""
    size = int(np.prod(dataset.sample_shape or ()))
    rows = np.random.default_rng(0).permutation(rows)[: max(_MOST_VALUES // size, 20)]
    X = dataset.X.tocsr()[rows].toarray() if sparse.issparse(dataset.X) else np.asarray(dataset.X)[rows]
    values = X[:, :size].astype(np.float64)
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def _unit(image: Floats) -> Floats:
    return (image - image.min()) / (np.ptp(image) or 1)
