"""Writing a file so that it is either whole or untouched."""

import errno
import os
import uuid
from pathlib import Path

from evosift.errors import InputError


class WriteError(InputError):
    """A full disk or an unwritable folder. Unlike other bad input, it says nothing against the settings."""


def write_whole(path: Path, content: str | bytes) -> None:
    """Write beside `path` and rename, so that a crash or a full disk leaves an earlier file as it was."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        fix = "Make room and try again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose another folder"
        raise WriteError(f"Cannot write {path}: {error.strerror}. {fix}.") from error
