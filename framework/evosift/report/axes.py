"""What the figures share: colours, a plain frame, and users' names as labels."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

BLUE, ORANGE, GREY = "#1f5f9e", "#d9622b", "#8793a0"
_FONT = "DejaVu Sans"  # matplotlib ships it.


def framed(ax: Any, x: str = "", y: str = "") -> Any:
    """Return `ax` with its axes named, or for None, a new one of pyplot's."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    for label, name in ((ax.xaxis.label, x), (ax.yaxis.label, y)):
        write(label, name, longest=70)
    return ax


def legible(names: Iterable[Any], longest: int = 28) -> tuple[list[str], list[str]]:
    """Return names as matplotlib draws them literally, and the font families for them.

    A name whose letters no installed font has is shown as its position, "#3". Long ones lose their middle.
    """
    labels, families = [], {_FONT: None}
    for position, name in enumerate(names, 1):
        text = " ".join(str(name).split())
        if len(text) > longest:
            text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
        needed = [_family_with(letter) for letter in text if not " " <= letter <= "~"]
        families |= dict.fromkeys(filter(None, needed))
        labels.append(text.replace("$", r"\$") if all(needed) else f"#{position}")
    return labels, list(families)


def write(text: Any, name: Any, longest: int = 28) -> None:
    """Put a name into a matplotlib Text."""
    labels, families = legible([name], longest)
    text.set(text=labels[0], fontfamily=families, parse_math=True)


def name_ticks(
    axis: Any, positions: Sequence[float], names: Sequence[Any], longest: int = 28, most: int = 1000, **style: Any
) -> None:
    """Name positions on an axis; of many, only every so many."""
    (labels, families), every = legible(names, longest), -(-len(names) // most)
    axis.set_ticks(positions[::every], labels[::every], fontfamily=families, **style)


def name_lines(ax: Any, lines: Sequence[Any], names: Iterable[Any], longest: int = 28, **style: Any) -> None:
    """Add a legend. The leading space keeps matplotlib from hiding a name that starts with an underscore."""
    labels, families = legible(names, longest)
    ax.legend(lines, [f" {label}" for label in labels], prop={"family": families, "size": 9}, frameon=False, **style)


@lru_cache(maxsize=4096)
def _family_with(letter: str) -> str | None:
    from matplotlib.font_manager import fontManager, get_font

    upright = [font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")]
    for font in sorted(upright, key=lambda font: (font.name != _FONT, font.name)):
        # Last Resort draws a placeholder for every letter, and emoji fonts cannot be scaled.
        if not any(word in font.name for word in ("Last Resort", "Emoji")) and get_font(font.fname).get_char_index(
            ord(letter)
        ):
            return str(font.name)
    return None
