"""The README's picture, drawn from the tables of docs/quality.md: `python benchmarks/headline.py`."""

import re

import numpy as np
from matplotlib.figure import Figure

from common import DOCS

GAIN, LOSS = "#1f5f9e", "#d9622b"
LONGEST = 8  # In points. A longer bar is cut, and says how long it is.
PANELS = {
    "wide": "Wide tables, against\nthe elastic net's 30 features",
    "everyday": "Everyday tables, against\nLightGBM on all columns",
    "signals": "Signals, against\nMiniRocket's 10,000 features",
}


def rows_of(table):
    """Return each data set with our score, our number of features and the first peer's score."""
    page = (DOCS / "quality.md").read_text(encoding="utf-8")
    text = page.split(f"<!-- table: {table} -->")[1].split("<!-- end -->")[0]
    found = re.findall(r"^\| ([^*|]+) \| ([\d.]+) \((\d+)\) \| ([\d.]+)", text, re.MULTILINE)
    return [(name, float(ours), int(size), float(theirs)) for name, ours, size, theirs in found]


def draw(ax, title, rows):
    names, ours, sizes, theirs = map(np.array, zip(*sorted(rows, key=lambda row: row[1] - row[3]), strict=True))
    points = 100 * (ours - theirs)
    ax.barh(names, points.clip(-LONGEST, LONGEST), 0.7, color=np.where(points < 0, LOSS, GAIN))
    for place in np.flatnonzero(abs(points) > LONGEST):
        middle = np.sign(points[place]) * LONGEST / 2
        ax.text(middle, place, f"{points[place]:+.0f}", color="white", ha="center", va="center", size=8)
    ax.axvline(0, color="#55616e", linewidth=0.8)
    ax.set(xlim=(-LONGEST, LONGEST), ylim=(-0.6, len(names) - 0.4))
    ax.set_title(title, size=10)
    counts = f"ahead on {(points > 0).sum()}, behind on {(points < 0).sum()}"
    ax.set_xlabel(f"{points.mean():+.1f} points with {sizes.mean():.0f} features\n{counts}", size=10)
    ax.tick_params(labelsize=8, left=False)
    ax.spines[["top", "right", "left"]].set_visible(False)


if __name__ == "__main__":
    figure = Figure((10.5, 4.6), dpi=110, layout="constrained")
    for ax, (table, title) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        draw(ax, title, rows_of(table))
    figure.suptitle("Held-out accuracy or R² of evosift with no option set, less its peer's (†: not tuned on)", size=11)
    figure.savefig(DOCS / "headline.png")
