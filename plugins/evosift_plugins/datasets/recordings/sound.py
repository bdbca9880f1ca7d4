"""Sound files, read by libsndfile."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from evosift import InputError
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import counted, listed, reading
from evosift_plugins.datasets.recordings.recording import Recording

SOUND_SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".mp3", ".aif", ".aiff")
_FIX = "save it again, or remove it"


def read_sounds(folder: Path, files: list[Path]) -> list[Recording]:
    """Read files at any bit depth on one scale, where full scale is 1."""
    import soundfile

    n_values = 0
    for file in files:
        with reading(folder / file, "sound", _FIX):
            header = soundfile.info(folder / file)
        n_values += header.frames * header.channels
    check_size("The recordings", (n_values,), "give fewer or shorter ones")
    recordings = []
    for file in files:
        with reading(folder / file, "sound", _FIX):
            samples, rate = soundfile.read(folder / file, always_2d=True)
        if not len(samples) or not np.isfinite(samples).all():
            raise InputError(f"{folder / file} is empty, or has samples that are not finite: {_FIX}.")
        recordings.append(Recording(file, samples, float(rate)))
    return recordings


def as_mono(recordings: list[Recording], notes: list[str]) -> list[Recording]:
    """Average each recording's channels."""
    if mixed := [recording.name for recording in recordings if recording.samples.shape[1] > 1]:
        notes.append(f"Mixed {counted(len(mixed), 'recording')} down to one channel: {listed(mixed)}.")
    return [replace(recording, samples=recording.samples.mean(axis=1, keepdims=True)) for recording in recordings]
