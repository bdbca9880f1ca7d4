"""Images in a folder for each class."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evosift import Count, Dataset, InputError, Layout, NewRows
from evosift_plugins.datasets import download
from evosift_plugins.datasets.common import (
    PathLike,
    check_size,
    counted,
    existing,
    existing_folder,
    listed,
    natural,
    pixel_names,
    reading,
)
from evosift_plugins.datasets.leaks import can_group, guard_split
from evosift_plugins.datasets.values import tidy

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 128
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
# Pillow knows these by name, but they are no still images, or it would start Ghostscript for them.
_NOT_IMAGES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}


def images(
    *,
    path: PathLike,
    test_path: PathLike | None = None,
    size: Count | Sequence[Count] | None = None,
    color: bool | None = None,
    group_copies: bool = True,
) -> Dataset:
    """Your images, in a folder for each class.

    Parameters
    ----------
    path, test_path : path
        The folder that holds the classes' folders, and optionally one like it with test images.
    size : int or (height, width), optional
        By default the commonest size of the training images, shrunk to at most 128 pixels a side.
    color : bool, optional
        Keep red, green and blue. By default they are kept if any training image has colour.
    group_copies : bool
        Keep equal images in one fold.
    """
    notes: list[str] = []
    folder = existing_folder(path, "a folder for each class")
    found = _survey(folder, notes)
    if len(classes := {file.parts[0] for file in found}) < 2:
        raise InputError(f"{folder} holds only the class {classes.pop()!r}: give a folder with two or more.")
    height, width = _choose_size([own for own, _ in found.values()], size)
    color = any(coloured for _, coloured in found.values()) if color is None else color
    shape = (height, width, 3) if color else (height, width)
    files, paths = list(found), [folder / file for file in found]
    if test_path is not None:
        test_folder = existing_folder(test_path, "a folder for each class")
        test_files = list(_survey(test_folder, notes))
        files, paths = files + test_files, paths + [test_folder / file for file in test_files]
    y = np.array([tidy(file.parts[0]) for file in files])
    groups: NDArray[np.str_] | None = np.array([Path(*file.parts[:2]).as_posix() for file in files])
    if groups is not None and any(len(file.parts) > 2 for file in files) and can_group(groups, y):
        notes.append("Images in one folder inside a class's folder stay in one fold.")
    else:
        groups = None
    data = Dataset(
        X=_stack(paths, shape, notes),
        y=y,
        feature_names=pixel_names(shape),
        groups=groups,
        kind="images",
        sample_shape=shape,
        test_mask=None if test_path is None else np.arange(len(y)) >= len(found),
        notes=tuple(notes),
        reading={"classes": np.unique(y[: len(found)]).tolist()},
    )
    return guard_split(data, group_copies)


def orl(*, path: PathLike | None = None) -> Dataset:
    """The ORL faces: 40 people, 10 grey images of 112 x 92 pixels each.

    Parameters
    ----------
    path : path, optional
        The folder that holds s1 to s40. Without it, the faces are downloaded into the user's cache.
    """
    return replace(images(path=download.fetch_orl() if path is None else path), target_name="person")


def read_images(layout: Layout, /, *, path: PathLike) -> NewRows:
    """Read one image, or every image below a folder. Folders named after classes give labels."""
    assert layout.sample_shape is not None
    root = existing(path)
    notes: list[str] = []
    folder, files = (root, _list_images(root, notes)) if root.is_dir() else (root.parent, [Path(root.name)])
    if not files:
        raise InputError(f"{root} holds no images: give an image or a folder of them.")
    X = _stack([folder / file for file in files], layout.sample_shape, notes) * layout.reading.get("scale", 1)
    classes = {str(label): label for label in layout.reading.get("classes", ())}
    folders = [tidy(file.parts[0]) if len(file.parts) > 1 else "" for file in files]
    labelled = all(folders) and not classes.keys().isdisjoint(folders)
    y = np.array([classes.get(name, name) for name in folders]) if labelled else None
    return NewRows(X, np.array([file.as_posix() for file in files]), y, tuple(notes))


def _list_images(folder: Path, notes: list[str]) -> list[Path]:
    """Return the images below a folder, relative to it, in natural order and without hidden ones."""
    from PIL import Image

    formats = _formats()
    suffixes = {suffix for suffix, name in Image.registered_extensions().items() if name in formats}
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        visible = [name for name in folders if not name.startswith((".", "__"))]
        folders[:] = [name for name in visible if Path(parent, name).resolve() not in seen]
        files += [Path(parent, name).relative_to(folder) for name in names if not name.startswith(".")]
    files.sort(key=lambda file: [natural(part) for part in file.parts])
    if stray := [file for file in files if file.suffix.lower() not in suffixes]:
        notes.append(f"Ignored {counted(len(stray), 'file')} other than images: {listed(stray)}.")
    return [file for file in files if file.suffix.lower() in suffixes]


def _formats() -> list[str]:
    from PIL import Image

    Image.init()
    return [name for name in Image.ID if name not in _NOT_IMAGES]


def _survey(folder: Path, notes: list[str]) -> dict[Path, tuple[tuple[int, int], bool]]:
    """Return the height and width of each readable image in a class's folder, and whether it has colour."""
    everything = _list_images(folder, notes)
    files = [file for file in everything if len(file.parts) > 1]
    if not files:
        raise InputError(f"{folder} holds no folders of images: put each class's images into a folder in it.")
    if all(file.parts[0].lower() in _SPLITS and len(file.parts) > 2 for file in files):
        raise InputError(
            f"{folder} holds {listed(dict.fromkeys(file.parts[0] for file in files))}, "
            "which are no classes: give them as dataset.path and dataset.test_path."
        )
    if len(files) < len(everything):
        notes.append(f"Ignored {counted(len(everything) - len(files), 'image')} outside the classes' folders.")
    found, failures = {}, {}
    for file in files:
        try:
            image = _open(folder / file)
        except InputError as error:
            failures[file] = error
            continue
        pixels = np.asarray(image.reduce(max(image.size) // 256 + 1)) if image.mode == "RGB" else None
        found[file] = (image.height, image.width), pixels is not None and bool(np.diff(pixels).any())
    if not found:
        raise failures[files[0]]
    if failures:
        notes.append(f"Left out {counted(len(failures), 'unreadable image')}: {listed(failures)}.")
    return found


def _choose_size(sizes: list[tuple[int, int]], size: int | Sequence[int] | None) -> tuple[int, int]:
    if size is not None:
        sides = list(size) if isinstance(size, Sequence) else [size, size]
        if len(sides) != 2:
            raise InputError(f"size={size!r} must be one number, or two: [height,width].")
        return int(sides[0]), int(sides[1])
    counts = Counter(sizes)
    most = max(counts.values())
    tied = sorted((own for own in counts if counts[own] == most), key=lambda own: (own[0] * own[1], own))
    height, width = tied[(len(tied) - 1) // 2]
    scale = min(1, _LONGEST_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _open(path: Path) -> "Image":
    """Return an image upright and on white, as RGB or as floats on the scale from 0 to 255."""
    from PIL import Image, ImageOps

    with reading(path, "an image", "replace or remove it"), Image.open(path, formats=_formats()) as file:
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):
            return Image.fromarray(np.asarray(image, dtype=np.float32) / 257)  # 65,535 / 255
        if image.mode == "F" and not np.isfinite(np.asarray(image)).all():
            raise ValueError("some pixels are NaN or infinite")
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("F" if image.mode in ("1", "L", "F") else "RGB")


def _stack(paths: list[Path], shape: tuple[int, ...], notes: list[str]) -> NDArray[np.float64]:
    from PIL import Image

    check_size((len(paths), *shape), "set a smaller dataset.size or dataset.color=false")
    X = np.empty((len(paths), *shape))
    size, n_resized = (shape[1], shape[0]), 0
    for row, path in enumerate(paths):
        image = _open(path)
        n_resized += image.size != size
        image = (image.convert("F") if len(shape) == 2 else image).resize(size, Image.Resampling.BILINEAR)
        X[row] = np.asarray(image).reshape(*shape[:2], -1) if len(shape) == 3 else np.asarray(image)
    if n_resized:
        notes.append(f"Resized {counted(n_resized, 'image')} to {shape[0]} x {shape[1]} pixels (height x width).")
    return X.reshape(len(paths), -1)
