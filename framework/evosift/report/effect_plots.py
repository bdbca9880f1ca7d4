"""Small panels, one for each feature: the shape of its effect, and its values by class.

All panels lie on one Axes, as plain lines and text. An Axes with ticks for each would take ten times as long.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosift.data.dataset import Dataset
from evosift.model.effects import Effect, Effects, effects_of, level_text
from evosift.model.stored import Model
from evosift.report.axes import BLUE, GREY, ORANGE, legible, name_lines, write
from evosift.report.final_model import model_of
from evosift.study import Evaluation

Span = tuple[float, float]

MOST_CLASSES = 100
MOST_PANELS = 12
COLOURS = (BLUE, ORANGE, "#2e9470", "#a9509c", "#c9a227", "#56b4e9", "#6b4226", "#1c2530")
_FAINT, _INK = "#dde2e7", "#55616e"
_LEVELS_DRAWN = 6

# In inches.
_WIDTH, _MARGIN, _GUTTER = 5.4, 0.62, 0.2
_TITLE, _PLOT, _TICKS, _SLANTED_TICKS, _LEGEND_LINE = 0.34, 0.85, 0.22, 0.62, 0.24
_LETTER = 0.066


def plot_effects(result: Evaluation | Model, dataset: Dataset, ax: Any = None) -> Any:
    """Draw the partial dependence of a model on its strongest features, in their own units."""
    return draw_effects(_effects_of(result, dataset), ax)


def plot_values_by_class(result: Evaluation | Model, dataset: Dataset, ax: Any = None) -> Any:
    """Draw the values of a model's strongest features in each class, or in each third of a continuous target."""
    return draw_values_by_class(_effects_of(result, dataset), ax)


def _effects_of(result: Evaluation | Model, dataset: Dataset) -> Effects:
    return effects_of(result if isinstance(result, Model) else model_of(result, dataset), dataset)


def inches(found: Effects) -> tuple[float, float]:
    """Return the size that both figures are laid out for."""
    return _WIDTH, _Layout(found).height


def draw_effects(found: Effects, ax: Any = None) -> Any:
    sheet = _Sheet(found, ax)
    curves = np.vstack([effect.curves for effect in sheet.effects])
    heights, is_crowded = _padded(curves.min(), curves.max()), len(found.outcomes) > len(COLOURS)
    ticks = _round_values(*heights)
    for place, effect in enumerate(sheet.effects):
        title = f"{effect.feature} ({found.outcomes[effect.outcome]})" if is_crowded else effect.feature
        x = np.arange(len(effect.grid))[:_LEVELS_DRAWN] if effect.levels else np.array(effect.grid)
        panel = sheet.panel(place, title, heights, (x[0], x[-1]), effect.levels)
        for value, text in ticks:
            sheet.line(panel.at(panel.x_range, [value, value]), _FAINT, 0.6)
            if place % sheet.layout.n_columns == 0:
                sheet.text(panel.at([panel.x_range[0]], [value])[0] - [0.04, 0], text, ha="right", va="center")
        others = [outcome for outcome in _drawn(len(found.outcomes)) if outcome != effect.outcome]
        for outcome in [*others, effect.outcome]:
            colour = (BLUE if outcome == effect.outcome else _FAINT) if is_crowded else COLOURS[outcome]
            points = panel.at(x, effect.curves[: len(x), outcome])
            if not effect.levels:
                sheet.line(points, colour, 1.5)
            sheet.dots(points, colour, 22 if effect.levels else 5)
    side = sheet.ax.text(0.08, sheet.layout.height / 2, "", rotation=90, ha="center", va="center", size=9)
    write(side, found.quantity[:1].upper() + found.quantity[1:], longest=int(sheet.layout.height / _LETTER))
    return sheet.finish(found.outcomes if len(found.outcomes) > 1 else [])


def draw_values_by_class(found: Effects, ax: Any = None) -> Any:
    sheet, n_classes = _Sheet(found, ax), len(_drawn(len(found.values.classes)))
    colours = COLOURS[:n_classes] if n_classes <= len(COLOURS) else [(BLUE, GREY)[n % 2] for n in range(n_classes)]
    for place, effect in enumerate(sheet.effects):
        draw = _draw_shares if effect.spread.has_levels else _draw_boxes
        draw(sheet, place, effect, colours)
    return sheet.finish(found.values.classes)


def _drawn(n_classes: int) -> range:
    """Return all classes, or of more than a panel can show, every so many."""
    return range(0, n_classes, -(-n_classes // MOST_CLASSES))


def _draw_boxes(sheet: _Sheet, place: int, effect: Effect, colours: Sequence[str]) -> None:
    by_class = effect.spread.by_class[_drawn(len(effect.spread.by_class))]
    known = np.r_[by_class[~np.isnan(by_class)], effect.grid[0]]
    panel = sheet.panel(place, effect.feature, (len(colours) - 0.4, -0.6), (known.min(), known.max()))
    for row, (colour, (low, first, median, third, high)) in enumerate(zip(colours, by_class, strict=True)):
        if not np.isnan(median):
            sheet.line(panel.at([low, high], [row, row]), colour, 0.9)
            sheet.box(panel.at([first, third], [row - 0.27, row + 0.27]), colour, 0.45)
            sheet.line(panel.at([median, median], [row - 0.34, row + 0.34]), colour, 2)


def _draw_shares(sheet: _Sheet, place: int, effect: Effect, colours: Sequence[str]) -> None:
    shares = effect.spread.by_class[_drawn(len(effect.spread.by_class)), :_LEVELS_DRAWN]
    panel = sheet.panel(place, effect.feature, (0, shares.max() * 1.25), (0, shares.shape[1] - 1), effect.spread.levels)
    edges = np.linspace(-0.38, 0.38, len(colours) + 1)
    for (row, level), share in np.ndenumerate(shares):
        sheet.box(panel.at(level + edges[row : row + 2], [0, share]), colours[row], 0.85)
    row, level = np.unravel_index(shares.argmax(), shares.shape)
    top = panel.at([level + edges[row : row + 2].mean()], [shares.max()])[0]
    sheet.text(top, f"{shares.max():.0%}", ha="center", va="bottom")


class _Layout:
    """Where the panels lie, in inches from the lower left."""

    def __init__(self, found: Effects) -> None:
        effects, n_classes = found.effects[:MOST_PANELS], len(found.values.classes)
        self.n_columns = len(effects) if len(effects) < 3 else 2 if len(effects) == 4 else 3
        self.pitch = (_WIDTH - _MARGIN) / self.n_columns
        self.plot = _PLOT if len(effects) > 4 else 1.5 * _PLOT
        rows = [effects[start : start + self.n_columns] for start in range(0, len(effects), self.n_columns)]
        slanted = [any(self.slants(effect.spread.levels) for effect in row) for row in rows]
        heights = [_TITLE + self.plot + (_SLANTED_TICKS if slants else _TICKS) for slants in slanted]
        self.legend_columns = 4 if max(map(len, found.values.classes)) < 11 else 3
        legend_lines = -(-n_classes // self.legend_columns) if n_classes <= len(COLOURS) else 0
        self.height = sum(heights) + _LEGEND_LINE * legend_lines
        self.bottoms = np.cumsum(heights[::-1])[::-1] - _TITLE - self.plot

    def slants(self, levels: list[Any] | None) -> bool:
        """Tell whether levels are too long to stand side by side."""
        lengths = [len(level_text(level)) + 1 for level in (levels or [])[:_LEVELS_DRAWN]]
        return max(lengths, default=0) * len(lengths) * _LETTER > self.pitch - _GUTTER


@dataclass(frozen=True)
class _Panel:
    corner: tuple[float, float]
    size: tuple[float, float]
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    def at(self, x: Any, y: Any) -> Any:
        """Return points of the data in inches."""
        start, end = np.transpose([self.x_range, self.y_range])
        return self.corner + (np.column_stack([x, y]) - start) / (end - start) * self.size


class _Sheet:
    """Collects the lines, boxes and dots of all panels, and draws each kind in one call."""

    def __init__(self, found: Effects, ax: Any) -> None:
        self.effects, self.layout = found.effects[:MOST_PANELS], _Layout(found)
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=inches(found), layout="constrained")[1]
        self.ax = ax
        ax.set(xlim=(0, _WIDTH), ylim=(0, self.layout.height))
        ax.set_axis_off()
        self._lines: list[tuple[Any, str, float]] = []
        self._boxes: list[tuple[Any, tuple[str, float]]] = []
        self._dots: list[tuple[Any, str, float]] = []

    def panel(self, place: int, title: str, y: Span, x: Span, levels: list[Any] | None = None) -> _Panel:
        """Draw a panel's title and its lower axis, which reaches a little beyond `x`. Levels lie at 0, 1 and so on."""
        layout, (row, column) = self.layout, divmod(place, self.layout.n_columns)
        left, bottom = _MARGIN + column * layout.pitch, layout.bottoms[row]
        ticks = list(enumerate(map(level_text, levels[:_LEVELS_DRAWN]))) if levels else _round_values(*x)
        x = (x[0] - 0.5, x[1] + 0.5) if levels else _padded(*x)
        panel = _Panel((left, bottom), (layout.pitch - _GUTTER, layout.plot), x, y)
        top = (left, bottom + layout.plot + 0.06)
        self.text(top, title, int(layout.pitch / _LETTER) - 2, n_lines=2, size=8.5, color="black", va="baseline")
        self.line(panel.at(x, [y[0], y[0]]), GREY, 0.8)
        slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        style: dict[str, Any] = slanted if layout.slants(levels) else {"ha": "center"}
        for value, text in ticks:
            foot = panel.at([value], [y[0]])[0]
            self.line([foot, foot - [0, 0.035]], GREY, 0.8)
            self.text(foot - [0, 0.06], text, 12, va="top", **style)
        return panel

    def text(self, point: Any, words: str, longest: int = 28, n_lines: int = 1, **style: Any) -> None:
        (label,), families = legible([words], longest * n_lines)
        label = _in_two_lines(label, longest) if n_lines == 2 else label
        style = {"size": 7.5, "color": _INK, "va": "bottom", "linespacing": 1.0} | style
        self.ax.text(*point, label, fontfamily=families, parse_math=True, in_layout=False, **style)

    def line(self, points: Any, colour: str, width: float) -> None:
        self._lines.append((points, colour, width))

    def box(self, corners: Any, colour: str, opacity: float) -> None:
        (left, bottom), (right, top) = corners
        self._boxes.append(([(left, bottom), (right, bottom), (right, top), (left, top)], (colour, opacity)))

    def dots(self, points: Any, colour: str, area: float) -> None:
        self._dots += [(point, colour, area) for point in points]

    def finish(self, classes: Sequence[Any]) -> Any:
        """Draw what was collected, under a legend of the classes if they are few. Return the Axes."""
        from matplotlib.collections import LineCollection, PolyCollection
        from matplotlib.patches import Patch

        if self._boxes:
            corners, fills = zip(*self._boxes, strict=True)
            self.ax.add_collection(PolyCollection(corners, facecolors=fills, linewidths=0), autolim=False)
        points, colours, widths = zip(*self._lines, strict=True)
        self.ax.add_collection(LineCollection(points, colors=colours, linewidths=widths), autolim=False)
        if self._dots:
            points, colours, areas = zip(*self._dots, strict=True)
            self.ax.scatter(*np.transpose(points), s=areas, color=colours, linewidths=0, zorder=3)
        if 0 < len(classes) <= len(COLOURS):
            patches = [Patch(color=colour) for colour in COLOURS[: len(classes)]]
            tight: dict[str, Any] = {
                "borderaxespad": 0,
                "borderpad": 0,
                "handlelength": 0.9,
                "handletextpad": 0.2,
                "columnspacing": 1,
            }
            name_lines(self.ax, patches, classes, loc="upper center", ncols=self.layout.legend_columns, **tight)
        return self.ax


def _in_two_lines(label: str, longest: int) -> str:
    """Break a long label, between words if both lines then fit, and never inside an escaped dollar sign."""
    if len(label) <= longest:
        return label
    ends = [end for end in range(len(label) - longest, longest + 1) if label[end - 1] in " _-.:/,="]
    end = max(ends, default=longest - (label[longest] == "$"))
    return f"{label[:end]}\n{label[end:]}"


def _padded(low: float, high: float) -> tuple[float, float]:
    room = 0.06 * (high - low) if high - low > 1e-12 * abs(high) else 0.1 * abs(high) or 1
    return low - room, high + room


def _round_values(low: float, high: float) -> list[tuple[float, str]]:
    """Return two to four round values of a range, each with its label."""
    from matplotlib.ticker import MaxNLocator

    if high - low <= 1e-12 * abs(high):
        return [(low, _tick_text(low))]
    values = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    step, slack = values[1] - values[0], 1e-9 * (high - low)
    ticks = [
        (value, _tick_text(round(value / step) * step)) for value in values if low - slack <= value <= high + slack
    ]
    is_crowded = len(ticks) > 2 and sum(len(text) + 1 for _, text in ticks) > 20
    return ticks[::2] if is_crowded else ticks


def _tick_text(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 1e4) and len(text := f"{value / size:.10g}") <= 5:
            return text + suffix
    return f"{value:z.10g}"
