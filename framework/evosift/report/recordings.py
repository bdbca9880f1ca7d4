"""The result by recording, where rows are windows: each recording's windows vote."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosift.report.document import Document

RECORDINGS = "recordings.csv"


@dataclass(frozen=True)
class ByRecording:
    """The columns of `recordings.csv`, and the entry of `result.json`."""

    table: dict[str, list[Any]]
    summary: Document

    @classmethod
    def of(
        cls, recordings: Sequence[Any], predicted: Sequence[Any], truth: Sequence[Any] | None, *, regression: bool
    ) -> ByRecording:
        """Give each recording its commonest prediction, the earliest among equals, or for regression their mean.

        `truth` has None for a window without a label. A recording whose label changes has no true one.
        """
        windows = defaultdict(list)
        for recording, answer, label in zip(recordings, predicted, truth or [None] * len(predicted), strict=True):
            windows[recording].append((answer, label))
        rows = [_row(name, own, regression) for name, own in windows.items()]
        table = {key: [row[key] for row in rows] for key in rows[0] if any(row[key] is not None for row in rows)}
        scored = [row for row in rows if row["true"] is not None]
        n_labelled = sum(any(label is not None for _, label in own) for own in windows.values())
        # A score of only those recordings that happen to keep one label would pass for that of all.
        errors = [_agreement(row["predicted"], row["true"], regression) for row in scored] * (len(scored) == n_labelled)
        summary = {
            "n_recordings": len(rows),
            "n_scored": len(errors),
            "scoring": "mean_absolute_error" if regression else "accuracy",
            "score": float(np.mean(errors)) if errors else None,
        }
        return cls(table, summary)


def _agreement(answer: Any, label: Any, regression: bool) -> float:
    return float(abs(answer - label) if regression else answer == label)


def _row(name: Any, windows: list[tuple[Any, Any]], regression: bool) -> dict[str, Any]:
    answers, labelled = [answer for answer, _ in windows], [pair for pair in windows if pair[1] is not None]
    labels = {label for _, label in labelled}
    answer, n_votes = (float(np.mean(answers)), None) if regression else Counter(answers).most_common(1)[0]
    by_window = float(np.mean([_agreement(*pair, regression) for pair in labelled])) if labelled else None
    return {
        "recording": name,
        "windows": len(windows),
        "predicted": answer,
        "share_of_votes": n_votes and n_votes / len(windows),
        "true": labels.pop() if len(labels) == 1 else None,
        "window_error" if regression else "window_accuracy": by_window,
    }
