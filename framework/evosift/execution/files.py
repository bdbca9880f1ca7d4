"""Writing a file so that it is either whole or untouched, and never over a file that evosift did not write.

A folder's ledger lists the digest of each file written there. A file that differs from its entries is the user's.
"""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evosift.errors import InputError

LEDGER = ".evosift-files"
PARTIAL = re.compile(r"\..+\.[0-9a-f]{8}\.partial")
_LOCK = ".evosift-lock"
_ANY_CONTENT = "*"


class WriteError(InputError):
    """A full disk, or a folder that is unwritable or taken. Unlike other bad input, it is not the settings' fault."""


@contextmanager
def claimed(folder: Path, names: Iterable[str]) -> Iterator[None]:
    """Keep other runs out of a folder in which these files may be written, or refuse it.

    The lock is the operating system's, so it ends with the process.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK, blocking=False)
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise WriteError(f"{folder} is in use by another run: wait for it, or choose another folder.") from None
    try:
        for name in names:
            check_free(folder / name)
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file.
            (folder / _LOCK).unlink()
        lock.release()


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file, unless one of the user's is in its place."""
    content = content.encode() if isinstance(content, str) else content
    check_free(path)
    _enter(path, hashlib.sha256(content).hexdigest())  # First, so that a crash leaves no file that is not listed.
    replace_whole(path, content)


def replace_whole(path: Path, content: str | bytes) -> None:
    """Write beside `path` and rename, so that a crash or a full disk leaves an earlier file as it was."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def expect(path: Path) -> None:
    """Count as evosift's whatever a library is about to write to `path`, until `adopt` notes what it wrote."""
    _enter(path, _ANY_CONTENT)


def adopt(path: Path) -> None:
    """Note the content of a file that was expected."""
    if _entries(path)[-1:] == [_ANY_CONTENT]:
        _enter(path, _digest_of(path) if path.is_file() else "")


def is_ours(path: Path) -> bool:
    """Tell whether a file is just as evosift wrote it."""
    entries = _entries(path)
    if not entries or path.is_symlink() or not path.is_file():
        return False
    return entries[-1] == _ANY_CONTENT or _digest_of(path) in entries


def hand_over(folder: Path, names: Iterable[str]) -> None:
    """Leave a finished run's files to the user, so that nothing is ever written over them."""
    for parent in {folder, *((folder / name).parent for name in names)}:
        (parent / LEDGER).unlink(missing_ok=True)


def check_free(path: Path) -> None:
    """Refuse a path that something of the user's takes up."""
    place = path if path.parent.is_dir() else path.parent
    if os.path.lexists(place) and not is_ours(place):
        raise WriteError(f"{place} is not this run's to overwrite: move it, or choose another folder.")


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _ledger_beside(path: Path) -> dict[str, list[str]]:
    ledger = path.with_name(LEDGER)
    try:
        return dict(json.loads(ledger.read_bytes())) if ledger.is_file() else {}
    except (ValueError, TypeError) as error:
        raise WriteError(f"{ledger} is damaged: delete it.") from error


def _entries(path: Path) -> list[str]:
    return _ledger_beside(path).get(path.name, [])


def _enter(path: Path, digest: str) -> None:
    ledger = _ledger_beside(path)
    ledger[path.name] = [*(entry for entry in ledger.get(path.name, []) if entry != digest), digest]
    replace_whole(path.with_name(LEDGER), json.dumps(ledger))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Make room and try again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose another folder"
        raise WriteError(f"Cannot write {path}: {error.strerror}. {fix}.") from error
