"""The encoding and the lines of a text file."""

from collections.abc import Iterator
from pathlib import Path

from evosift import InputError
from evosift_plugins.datasets.formats.compression import open_bytes, open_text
from evosift_plugins.datasets.messages import reading

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SAMPLE_BYTES = 1 << 20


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
