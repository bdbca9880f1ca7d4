"""Paths, feature names and wording that all datasets share."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evosift import InputError
from evosift_plugins.datasets.compression import open_bytes, open_text

PathLike = str | os.PathLike[str]

_MOST_NAMES_SHOWN = 8
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SAMPLE_BYTES = 1 << 20


def existing(path: PathLike) -> Path:
    """Return the absolute path of a local file or folder. No library can mistake that for a URL."""
    found = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  (pathlib's raises on "~name.csv")
    if not os.fspath(path) or not found.exists():
        raise InputError(f"There is no file or folder {os.fspath(path)!r} (looked for {found}): check the path.")
    return found


def existing_folder(path: PathLike, holding: str) -> Path:
    """Return the absolute path of a local folder, which should hold what `holding` says."""
    found = existing(path)
    if not found.is_dir():
        raise InputError(f"{found} is a file: give the folder that holds {holding}.")
    return found


@contextmanager
def reading(path: Path, what: str, fix: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path} as {what} ({cause}): {fix}.") from error


def text_encoding(path: Path) -> str:
    """Return the encoding of a text file, judged by its start: UTF-8, UTF-16 or Western Windows."""
    import chardet

    with reading(path, "text", "check the file"), open_bytes(path) as file:
        found = chardet.detect(
            file.read(_SAMPLE_BYTES), max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
        )
    if found["encoding"] is None:
        raise InputError(f"{path} is not text in a usual encoding: check the file, or set dataset.encoding.")
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def text_lines(path: Path, encoding: str | None, comment: str | tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a text file, stripped, except blank ones and comments."""
    with open_text(path, encoding or text_encoding(path)) as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if line and not line.startswith(comment):
                yield number, line


def natural(name: object) -> list[str | int]:
    """Sort key that puts s2 before s10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(name)))]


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


def pixel_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    """Name the pixels of an image by row, column and colour, in C order."""
    colours = ("_red", "_green", "_blue") if len(shape) == 3 else ("",)
    return tuple(f"pixel_{r}_{c}{colour}" for r in range(shape[0]) for c in range(shape[1]) for colour in colours)


def sample_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    """Name the samples of a signal by time and channel, in C order."""
    channels = [f"_ch{channel}" for channel in range(shape[1])] if len(shape) == 2 else [""]
    return tuple(f"t{time}{channel}" for time in range(shape[0]) for channel in channels)
