"""Pooled features, each drawn on an example of each class. The Axes are handled as in `plots`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evosift.data.arrays import take_rows
from evosift.data.dataset import Dataset
from evosift.plugins.capabilities import Pools
from evosift.report.axes import BLUE, GREY, ORANGE, framed, legible
from evosift.scoring import Floats

MOST_FEATURES = 60
_MOST_POINTS = 400
_CELL_WIDTH, _CELL_HEIGHT = 0.94, 0.68  # Cells lie 1 apart, and a name goes above each row of them.


def caption(n_features: int, kind: str) -> str:
    which = f"The first {MOST_FEATURES} selected features" if n_features > MOST_FEATURES else "The selected features"
    how = (
        "The filter's output is orange where positive and blue where negative, within the pooled region"
        if kind == "images"
        else "The filter's output, or its spectrum, is orange where it is pooled, and the signal is grey"
    )
    return f"{which}, on an example of each class (up to {_most_examples(kind)}). {how}. A row has one scale."


def inches_high(n_features: int, kind: str) -> float:
    return 0.5 + min(n_features, MOST_FEATURES) * (0.8 if kind == "images" else 0.55)


def draw_pooled(extractor: Pools, indices: Sequence[int], names: Sequence[str], dataset: Dataset, ax: Any) -> Any:
    """Draw a row for each feature and a column for each example."""
    ax = framed(ax)
    ax.set_axis_off()
    examples, indices = _examples(dataset), indices[:MOST_FEATURES]
    size = extractor.n_features_in_
    rows = np.asarray(take_rows(dataset.X, np.array(list(examples.values()))))[:, :size].astype(np.float64)
    labels, families = legible(names[:MOST_FEATURES], longest=120)
    for place, (index, label) in enumerate(zip(indices, labels, strict=True)):
        ax.text(0, _CELL_HEIGHT - place + 0.04, label, size=7.5, family=families)
        views = [extractor.pooled_from(row, index) for row in rows]
        (_images if dataset.kind == "images" else _signals)(views, -place, ax)
    labels, families = legible(examples, longest=90 // len(examples))
    for column, label in enumerate(labels):
        ax.text(column + _CELL_WIDTH / 2, 1.05, label, ha="center", size=9, weight="bold", family=families)
    ax.set(xlim=(0, len(examples)), ylim=(0.95 - len(indices), 1.35))
    if dataset.kind == "images":
        ax.set_xlim(0, _most_examples("images"))
    return ax


def _most_examples(kind: str) -> int:
    return 10 if kind == "images" else 6


def _examples(dataset: Dataset) -> dict[str, int]:
    """Return the first row of each class, or rows with a low, a middle and a high value."""
    if dataset.task == "classification":
        classes, rows = np.unique(dataset.y, return_index=True)
        return dict(list(zip(map(str, classes), rows.tolist(), strict=True))[: _most_examples(dataset.kind)])
    rows = np.argsort(dataset.y)[[len(dataset.y) * tenths // 10 for tenths in (1, 5, 9)]]
    return {f"{dataset.y[row]:.3g}": int(row) for row in rows}


def _signals(views: list[Any], bottom: float, ax: Any) -> None:
    from matplotlib.collections import LineCollection

    if views[0][2] is None:  # A low line would be lost at the left edge of a whole spectrum.
        end = 4 * (np.flatnonzero(views[0][1])[-1] + 4)
        views = [(output[:, :end], inside[:, :end], None) for output, inside, _ in views]
    outputs = _on_one_scale([output[0] for output, _, _ in views])
    longest, lines = max(map(len, outputs)), []

    def add(column: int, values: Floats, shown: Any, colour: str, width: float) -> None:
        points = np.column_stack([np.arange(len(values)) / longest, values])[shown]
        lines.append((_outline(points) * [_CELL_WIDTH, _CELL_HEIGHT] + [column, bottom], colour, width))

    if views[0][2] is not None:
        for column, signal in enumerate(_on_one_scale([source[0] for _, _, source in views])):
            add(column, signal, slice(None), "#c3cad2", 0.7)
    for column, (output, (_, inside, source)) in enumerate(zip(outputs, views, strict=True)):
        if source is None:
            add(column, output, slice(None), BLUE, 0.5)
        add(column, output, inside[0], ORANGE, 0.9)
        left, right = column + _CELL_WIDTH * (np.flatnonzero(inside[0])[[0, -1]] + [-0.5, 0.5]) / longest
        if not inside.all():
            ax.fill_between([left, right], bottom, bottom + _CELL_HEIGHT, color=ORANGE, alpha=0.18, linewidth=0.8)
    segments, colours, widths = zip(*lines, strict=True)
    ax.add_collection(LineCollection(segments, colors=colours, linewidths=widths), autolim=False)


def _images(views: list[Any], bottom: float, ax: Any) -> None:
    strongest = max(np.abs(output[inside]).max() for output, inside, _ in views) or 1
    backgrounds = _on_one_scale([source for _, _, source in views])
    for column, ((output, inside, _), background) in enumerate(zip(views, backgrounds, strict=True)):
        cover = (inside * np.abs(output) / strongest)[..., None]
        ink = np.where(output[..., None] > 0, [0.9, 0.25, 0.05], [0.05, 0.35, 0.85])
        image = (0.45 + 0.55 * background[..., None]) * (1 - cover) + ink * cover
        height, width = output.shape
        across = min(_CELL_WIDTH, 0.75 * width / height)
        left = column + (_CELL_WIDTH - across) / 2
        ax.imshow(image.clip(0, 1), extent=(left, left + across, bottom, bottom + _CELL_HEIGHT), aspect="auto")
        ys, xs = (np.flatnonzero(inside.any(axis=axis))[[0, -1]] + [0, 1] for axis in (1, 0))
        ys, xs = bottom + _CELL_HEIGHT * (1 - ys / height), left + across * xs / width
        ax.fill_between(xs, *ys, facecolor="none", edgecolor=GREY if inside.all() else ORANGE, linewidth=0.8)


def _on_one_scale(arrays: list[Floats]) -> list[Floats]:
    low, high = min(array.min() for array in arrays), max(array.max() for array in arrays)
    return [(array - low) / (high - low or 1) for array in arrays]


def _outline(points: Floats) -> Floats:
    """Keep of a long line only the lowest and highest point of each stretch, which looks the same."""
    if len(points) <= 2 * _MOST_POINTS:
        return points
    starts = np.linspace(0, len(points), _MOST_POINTS, endpoint=False).astype(int)
    extremes = [extreme.reduceat(points[:, 1], starts) for extreme in (np.minimum, np.maximum)]
    return np.column_stack([points[starts, 0].repeat(2), np.column_stack(extremes).ravel()])
