"""Images in a folder per class."""

import numpy as np

from evosift import Dataset, InputError
from evosift_plugins.datasets import download
from evosift_plugins.datasets.common import PathLike, existing_folder, natural, pixel_names


def orl(*, path: PathLike | None = None) -> Dataset:
    """The ORL faces: 40 people, 10 grey images of 112 x 92 pixels each."""
    from PIL import Image

    folder = download.fetch_orl() if path is None else existing_folder(path, "s1 to s40")
    files = sorted(folder.glob("*/*.pgm"), key=natural)
    if not files:
        raise InputError(f"{folder} holds no faces: give the folder that holds s1 to s40.")
    pixels = np.array([np.asarray(Image.open(file)) for file in files], dtype=np.float64)
    return Dataset(
        X=pixels.reshape(len(files), -1),
        y=np.array([file.parent.name for file in files]),
        feature_names=pixel_names(pixels.shape[1:]),
        kind="images",
        sample_shape=pixels.shape[1:],
        target_name="person",
    )
