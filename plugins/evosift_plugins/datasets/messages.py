"""The wording of the readers' notes and errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evosift import InputError

_MOST_NAMES_SHOWN = 8


@contextmanager
def reading(path: Path, what: str, fix: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path} as {what} ({cause}): {fix}.") from error


def listed(names: Iterable[object]) -> str:
    """Join the first few names for a message."""
    words = [" ".join(str(name).split()) for name in names]
    more = len(words) - _MOST_NAMES_SHOWN
    return ", ".join(words[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def respelt(column: str, replaced: dict[str, str]) -> list[str]:
    """Return the note, if any, on spellings that were read as one word."""
    pairs = [f"{typed!r} as {usual!r}" for typed, usual in replaced.items()]
    return [f"In {column!r}, read {listed(pairs)}."] if pairs else []
