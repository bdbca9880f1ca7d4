"""Files that may be compressed, opened as if they were not."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from evosift import InputError

_STREAMS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*_STREAMS, ".zip")


def unpacked_name(path: Path) -> PurePosixPath:
    """Return the name of the file inside a compressed one, whose extension tells its format."""
    if path.suffix.lower() != ".zip":
        return PurePosixPath(path.stem if is_compressed(path) else path.name)
    try:
        with zipfile.ZipFile(path) as archive:
            return PurePosixPath(_only_file(path, archive))
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"Cannot read {path} as a zip archive ({error}): save it again.") from error


def format_of(path: Path) -> str:
    """Return the extension that tells a file's format: ".csv" for both a.CSV and a.csv.gz."""
    return unpacked_name(path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(_only_file(path, archive)) as file:
            yield file
    else:
        with _STREAMS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding=encoding) as text:
        yield text


def _only_file(path: Path, archive: zipfile.ZipFile) -> str:
    """macOS adds hidden files to the archives that it makes."""
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    files = [name for name in files if not PurePosixPath(name).name.startswith(".")]
    if len(files) != 1:
        raise InputError(f"{path.name} is an archive of {len(files)} files: unpack it and give the table inside.")
    return files[0]
