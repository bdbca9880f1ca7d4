"""The paths that users give, and the order of files' names."""

import os
import re
from pathlib import Path

from evosift import InputError

PathLike = str | os.PathLike[str]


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


def natural(name: object) -> list[str | int]:
    """Sort key that puts s2 before s10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(name)))]
