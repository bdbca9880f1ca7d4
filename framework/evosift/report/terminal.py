"""The short summary that ends a run."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evosift.report.document import Document
from evosift.study.cautions import BASELINE_TITLES
from evosift.study.inference import LEVEL

BINOMIAL_CAUTION = "The binomial test rejects too often on cross-validated or grouped rows."
PEAK_CAUTION = "Each point is held out, but the highest of many points is optimistic."
NOTHING_FOUND = "Nothing was found"
_WIDTH = 100
_MOST_NAMES = 40
_MOST_CLASSES = 12
_MOST_EQUIVALENTS = 3


def number(value: float | None) -> str:
    """Show a score with three decimals, or three digits where that would hide it."""
    if value is None:
        return "-"
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e4 else f"{value:.3g}"


def difference_text(value: float, score: float) -> str:
    """Show a difference of scores with as many decimals as the score has."""
    return f"{value:z.3f}" if 0.01 <= abs(score) < 1e4 else f"{value:z.3g}"


def with_interval(estimate: Document) -> str:
    return f"{number(estimate['score'])}  (95% interval {number(estimate['low'])} to {number(estimate['high'])})"


def p_text(p_value: float | None) -> str:
    return "" if p_value is None else "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def cost_text(cost: float | None, score: float) -> str:
    """Say what the subset loses against a model on all features."""
    return "" if cost is None else f"the subset {'costs' if cost >= 0 else 'gains'} {difference_text(abs(cost), score)}"


def columns(rows: Iterable[Sequence[Any]]) -> list[str]:
    """Align rows of cells."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def wrapped(text: str, first: str = "", rest: str = "  ") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def listed(names: Sequence[str]) -> list[str]:
    more = f", and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return wrapped(", ".join(names[:_MOST_NAMES]) + more, "  ")


def sizes_text(data: Document) -> str:
    counts = {"rows": "n_samples", "columns": "n_features", "classes": "n_classes", "groups": "n_groups"}
    return ", ".join(f"{data[key]:,} {what}" for what, key in counts.items() if data.get(key))


def peak_of(values: Sequence[float | None], dimensions: Sequence[int]) -> tuple[float | None, int]:
    """Return a curve's highest defined value and its dimension, the lowest among equals."""
    points = zip(values, dimensions, strict=True)
    return max(points, key=lambda point: -np.inf if point[0] is None else point[0])


def peak_rows(result: Document) -> list[list[str]]:
    """Return each classifier of a curve with its highest score and its highest f."""
    rows = []
    for name in result["scores"]:
        peaks = (peak_of(result[key][name], result["dimensions"]) for key in ("scores", "f"))
        rows.append([name, *(f"{number(value)} at d = {d}" for value, d in peaks)])
    return rows


def remark_lines(result: Document) -> list[str]:
    """Return the notes of the data and of the result, and its cautions, after an empty line if there are any."""
    notes = [*result["dataset"]["notes"], *result.get("notes", [])]
    remarks = [line for note in notes for line in wrapped(note, "Note: ")]
    remarks += [line for caution in result.get("cautions", []) for line in wrapped(caution, "Caution: ")]
    return ["", *remarks] if remarks else []


def framed(result: Document, body: list[str]) -> list[str]:
    """Put the data before a task's own lines, and notes and cautions after them."""
    data = result["dataset"]
    return [f"Data: {sizes_text(data)}; target {data['target']!r}", "", *body, *remark_lines(result)]


def _equivalents_text(equivalents: Document) -> str:
    """Name the closest equivalent of the first few features, each only once."""
    stands_for: dict[str, str] = {}
    for name, others in equivalents.items():
        stands_for.setdefault(next(iter(others)), name)
    shown = [f"{other} for {name}" for other, name in stands_for.items()][:_MOST_EQUIVALENTS]
    n_more = sum(map(len, equivalents.values())) - len(shown)
    return "; ".join(shown) + (f"; {n_more} more in selected.csv" if n_more else "")


def recording_lines(result: Document) -> list[str]:
    """Say which channels the model reads and, where rows are windows, how whole recordings fare."""
    lines = []
    if (whole := result.get("by_recording")) and whole["score"] is not None:
        how = "by the vote of its windows" if whole["scoring"] == "accuracy" else "by the mean of its windows"
        score = f"{whole['scoring'].replace('_', ' ')} {number(whole['score'])}"
        lines.append(f"Rows are windows. By recording, each {how}: {score} on {whole['n_scored']:,} recordings.")
    elif whole:
        lines.append(f"Rows are windows. recordings.csv has a line for each of {whole['n_recordings']:,} recording(s).")
    if (channels := result.get("channels")) and len(channels["needed"]) < len(channels["offered"]):
        needed = channels["needed"]
        lines.append(f"The model reads {len(needed)} of {len(channels['offered'])} channels: {', '.join(needed)}.")
    return lines


def selection_lines(result: Document) -> list[str]:
    folds = f"{result['n_folds']} outer folds" if result["n_folds"] > 1 else f"{result['n_held_out']:,} test rows"
    if (repeats := result.get("repeats", 1)) > 1:
        folds = f"{repeats} x {result['n_folds'] // repeats} outer folds"
    rows = [[f"Held-out {result['scoring']}, {folds}", with_interval(result["estimate"])]]
    rows += [[f"  {other['title']}", with_interval(other)] for other in result.get("alternatives", [])]
    for name, baseline in result["baselines"].items():
        remark = ", ".join(
            filter(None, [cost_text(baseline.get("subset_cost"), baseline["score"]), p_text(baseline["p_value"])])
        )
        rows.append([f"  {baseline.get('title') or BASELINE_TITLES[name]}", f"{number(baseline['score'])}  ({remark})"])
    if permutation := result["permutation"]:
        shuffled = f"{number(float(np.mean(permutation['scores'])))}  ({p_text(permutation['p_value'])})"
        if (lowest := 1 / (len(permutation["scores"]) + 1)) >= LEVEL:
            shuffled += f"  too few: p cannot fall below {lowest:.3f}"
        rows.append([f"  shuffled labels, {len(permutation['scores'])} times", shuffled])
    if by_size := result.get("by_size"):
        sizes, scores = (
            ", ".join(part) for part in zip(*((str(s["size"]), number(s["score"])) for s in by_size), strict=True)
        )
        rows.append([f"  with {sizes} feature{'s' * (sizes != '1')}", scores])
    if result["stability"]:
        rows.append(["Stability across the folds", f"{result['stability']['index']:z.2f}   (1 same, 0 random)"])
    names = [f"{name} (included)" if name in result.get("included", ()) else name for name in result["selected"]]
    lines = [*wrapped(result["answer"], rest=""), ""] if "answer" in result else []
    lines += [f"Selected {len(names)} of {result['n_candidates']:,} features:", *listed(names)]
    if result.get("equivalents") and not result["nothing_found"]:
        lines += wrapped(_equivalents_text(result["equivalents"]), "Near equivalents: ")
    if threshold := result.get("threshold"):
        lines.append(f"The model answers {threshold['positive']!r} from a probability of {threshold['value']:.3g}.")
    lines += ["", *columns(rows)]
    if by_recording := recording_lines(result):
        lines += ["", *(line for text in by_recording for line in wrapped(text))]
    if result["scoring"] != "accuracy" and 0 < len(result["classes"]) <= _MOST_CLASSES:
        by_class = [
            [c["label"], f"{c['rows']:,}", number(c["sensitivity"]), number(c["precision"])] for c in result["classes"]
        ]
        lines += ["", *columns([["Class", "Rows", "Sensitivity", "Precision"], *by_class])]
    return framed(result, lines)


def comparison_lines(result: Document) -> list[str]:
    setups = [
        [name, with_interval(s), f"{s['mean_size']:.1f}" if s["mean_size"] else "all"]
        for name, s in result["setups"].items()
    ]
    pairs = [[p["a"], p["b"], f"{p['difference']:+.3g}", p_text(p["p_corrected"])] for p in result["pairs"]]
    lines = [*wrapped(result["answer"], rest=""), ""] if "answer" in result else []
    lines += [*columns([["Set-up", f"Held-out {result['scoring']}", "Features"], *setups]), ""]
    lines += columns([["A", "B", "A - B", f"Two-sided {result['test']} test, Holm-corrected"], *pairs])
    if result["test"] == "binomial":
        lines += ["", f"Caution: {BINOMIAL_CAUTION}"]
    return framed(result, lines)


def curve_lines(result: Document) -> list[str]:
    header = ["Classifier", f"Highest {result['scoring']}", "Highest f = score - d/D"]
    return framed(result, [*columns([header, *peak_rows(result)]), "", PEAK_CAUTION])
