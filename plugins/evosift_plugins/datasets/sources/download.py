"""Downloads of public data into the user's cache, checked against the shipped SHA256SUMS."""

import hashlib
import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from evosift import InputError

MITDB_URL = "https://physionet.org/files/mitdb/1.0.0/"
ORL_URL = "https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip"


def checksums(folder: str) -> dict[str, str]:
    """Return the SHA-256 digest of each file of `mitdb` or `orl`, by its path in that folder."""
    lines = (files(__package__) / "SHA256SUMS").read_text(encoding="ascii").splitlines()
    pairs = (line.split() for line in lines)
    return {name.removeprefix(f"{folder}/"): digest for digest, name in pairs if name.startswith(f"{folder}/")}


def fetch_mitdb() -> Path:
    """Return the folder of the MIT-BIH records, after downloading those that are missing or damaged."""
    import pooch
    from tqdm import tqdm

    folder = pooch.os_cache("evosift") / "mitdb"
    with _downloading(MITDB_URL):
        needed = {name: digest for name, digest in checksums("mitdb").items() if not _intact(folder / name, digest)}
        for name in tqdm(needed, desc="Downloading MIT-BIH", unit="file", disable=not needed):
            pooch.retrieve(MITDB_URL + name, needed[name], fname=name, path=folder)
    return folder


def fetch_orl() -> Path:
    """Return the folder of the ORL faces, after downloading them if any is missing or damaged."""
    import pooch

    folder = pooch.os_cache("evosift") / "orl"
    with _downloading(ORL_URL):
        needed = {name: digest for name, digest in checksums("orl").items() if not _intact(folder / name, digest)}
        if needed:
            # The archive has no published checksum, so each image in it is checked instead.
            archive = Path(pooch.retrieve(ORL_URL, None, path=folder.parent, progressbar=True))
            try:
                _unpack(archive, needed, folder)
            finally:
                archive.unlink(missing_ok=True)
    return folder


def _unpack(archive: Path, needed: dict[str, str], folder: Path) -> None:
    with zipfile.ZipFile(archive) as source:
        members = {"/".join(member.split("/")[-2:]): member for member in source.namelist()}
        for name, digest in needed.items():
            content = source.read(members[name]) if name in members else b""
            if hashlib.sha256(content).hexdigest() != digest:
                raise ValueError(f"{name} is missing or does not match its SHA256 checksum")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _intact(path: Path, digest: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


@contextmanager
def _downloading(url: str) -> Iterator[None]:
    """Keep pooch's line per file from breaking the progress bar, and turn a failure into one line."""
    import pooch

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    pooch.get_logger().addFilter(is_warning)
    try:
        yield
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot download {url} ({cause}): try again, or get the files yourself and give their folder "
            "as dataset.path."
        ) from error
    finally:
        pooch.get_logger().removeFilter(is_warning)
