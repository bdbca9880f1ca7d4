"""Images in a folder for each class."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift import Count, Dataset, InputError, Layout, NewRows
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import counted, listed, reading
from evosift_plugins.datasets.paths import PathLike, existing, existing_folder
from evosift_plugins.datasets.sources import download
from evosift_plugins.datasets.sources.amplitudes import amplitude, amplitude_note
from evosift_plugins.datasets.sources.feature_names import pixel_names
from evosift_plugins.datasets.sources.folders import folder_groups, folder_labels, list_files, refuse_splits
from evosift_plugins.datasets.splits import check_test_classes

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 128
_MOST_IN_DOUBLE_PRECISION = 2**24  # Pillow's pixels have single precision at most, so a large set loses nothing by it.
# Pillow knows these by name, but they are no still images, or it would start Ghostscript for them.
_NOT_IMAGES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
_ORIENTATION = 0x0112  # The EXIF tag, whose values from 5 up swap the sides.
_TOO_MANY_FIX = "set a smaller dataset.size or dataset.color=false"


class _UnreadableError(InputError):
    """An image is damaged, as opposed to too large."""


class _Header(NamedTuple):
    """An image's upright height and width, and whether its mode rules out colour."""

    sides: tuple[int, int]
    grey: bool


def images(
    *,
    path: PathLike,
    test_path: PathLike | None = None,
    size: Count | Sequence[Count] | None = None,
    color: bool | None = None,
    group_copies: bool = True,
    group_folders: bool = True,
) -> Dataset:
    """Your images, in a folder for each class.

    A set of over 16.7 million values is held as float32, which keeps every pixel exactly in half the memory.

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
    group_folders : bool
        Keep the images of a folder inside a class's folder, such as a patient's, in one fold.

    Notes
    -----
    Any still format that Pillow decodes by itself will do. Images are turned upright, laid on white if transparent, and
    scaled from 0 to 255; floating-point images keep their values, and only the first frame of a stack counts. Hidden
    files and evosift's run folders are ignored. Other files and unreadable images are left out, with a note. Folders
    inside a class's folder (`sick/patient7/1.png`) become groups, at the outermost level where half of the classes have
    three and two classes have two, or at an inner one that recurs across a few named by words (`axial/patient7`).
    Folders of one name are one group, whatever their class. Features are called `pixel_ROW_COLUMN`.

    Images of another size are stretched bilinearly, and a JPEG of four times the size or more is decoded at a fraction
    of its own. One image may have 178,956,970 pixels, which is Pillow's limit. Against the limits of `table`, images
    count at the size that they are brought to.
    """
    notes: list[str] = []
    folder = existing_folder(path, "a folder for each class")
    found = _survey(folder, notes)
    headers = {file: header for file, header in found.items() if header}
    sides = _choose_size([header.sides for header in headers.values()], size)
    files = [(folder, file) for file in found]
    if test_path is not None:
        test_folder = existing_folder(test_path, "a folder for each class")
        files += [(test_folder, file) for file in _survey(test_folder, notes)]
    check_size("The images", (len(files), *sides), _TOO_MANY_FIX)
    if color is None:
        color = any(_has_colour(folder / file) for file, header in headers.items() if not header.grey)
    shape = (*sides, 3) if color else sides
    X, failures = _stack([root / file for root, file in files], shape, notes)
    if failures:
        unreadable = listed(files[row][1] for row in failures)
        notes.append(f"Left out {counted(len(failures), 'unreadable image')}: {unreadable}.")
    is_test = np.delete(np.arange(len(files)) >= len(found), list(failures))
    names = [file for row, (_, file) in enumerate(files) if row not in failures]
    training, test = np.split(X, [np.count_nonzero(~is_test)])  # Unlike a mask, this copies no pixel.
    notes += _grey_note(test, shape)
    y = np.array([tidy(file.parts[0]) for file in names])
    classes = np.unique(y[~is_test]).tolist()
    if len(classes) < 2:
        raise InputError(f"{folder} holds only the class {listed(map(repr, classes))}: give a folder with two or more.")
    groups = folder_groups(names, y, "Images", notes) if group_folders else None
    source = {"classes": classes, "amplitude": amplitude(training)}
    notes += amplitude_note(test, source)
    data = Dataset(
        X=X,
        y=y,
        feature_names=pixel_names(shape),
        groups=groups,
        ids=np.array([file.as_posix() for file in names]),
        kind="images",
        sample_shape=shape,
        test_mask=None if test_path is None else is_test,
        notes=tuple(notes),
        reading=source,
        group_copies=group_copies,
    )
    return check_test_classes(data)


def orl(*, path: PathLike | None = None) -> Dataset:
    """The ORL faces: 40 people, 10 grey images of 112 x 92 pixels each.

    Parameters
    ----------
    path : path, optional
        The folder that holds s1 to s40. Without it, the faces are downloaded into the user's cache.

    Notes
    -----
    This is the ORL Database of Faces, from the Olivetti Research Laboratory (Samaria and Harter 1994). The download (5
    MB) goes into the folder `evosift` of the user's cache, and is checked against SHA-256 digests on every use.
    """
    return replace(images(path=download.fetch_orl() if path is None else path), target_name="person")


def read_images(layout: Layout, /, *, path: PathLike) -> NewRows:
    """Read one image, or every image below a folder. Folders named after classes give labels.

    Images are brought to the training size and colour, and are called by their paths. Notes count grey images that are
    given to a colour model, and tell of images on a scale over 8 times larger or smaller.

    Parameters
    ----------
    path : path
        An image or a folder.
    """
    assert layout.sample_shape is not None
    root = existing(path)
    notes: list[str] = []
    folder, files = (root, _list_images(root, notes)) if root.is_dir() else (root.parent, [Path(root.name)])
    if not files:
        raise InputError(f"{root} holds no images: give an image or a folder of them.")
    X, failures = _stack([folder / file for file in files], layout.sample_shape, notes)
    if failures:
        raise next(iter(failures.values()))
    notes += _grey_note(X, layout.sample_shape)
    X *= layout.reading.get("scale", 1)
    notes += amplitude_note(X, layout.reading)
    labels = folder_labels(files, layout.reading.get("classes", ()))
    places = np.flatnonzero([label is not None for label in labels])
    y = np.array([labels[place] for place in places]) if len(places) else None
    labelled = places if 0 < len(places) < len(files) else None
    return NewRows(X, np.array([file.as_posix() for file in files]), y, tuple(notes), labelled)


def _list_images(folder: Path, notes: list[str]) -> list[Path]:
    """Return the images below a folder, relative to it, in natural order and without hidden ones."""
    from PIL import Image

    formats = _formats()
    suffixes = {suffix for suffix, name in Image.registered_extensions().items() if name in formats}
    return list_files(folder, suffixes, "images", notes)


@cache
def _formats() -> list[str]:
    from PIL import Image

    Image.init()
    return [name for name in Image.ID if name not in _NOT_IMAGES]


def _survey(folder: Path, notes: list[str]) -> dict[Path, _Header | None]:
    """Return the header of each image in a class's folder, if it has one."""
    from PIL import Image

    everything = _list_images(folder, notes)
    files = [file for file in everything if len(file.parts) > 1]
    if not files:
        raise InputError(f"{folder} holds no folders of images: put each class's images into a folder in it.")
    refuse_splits(folder, files)
    if len(files) < len(everything):
        notes.append(f"Ignored {counted(len(everything) - len(files), 'image')} outside the classes' folders.")
    found: dict[Path, _Header | None] = dict.fromkeys(files)
    for file in files:
        with suppress(_UnreadableError), _opened(folder / file) as image:
            exif = Image.Exif()
            exif.load(image.info.get("exif", b""))  # `getexif` would decode a PNG.
            sides = image.size if exif.get(_ORIENTATION) in (5, 6, 7, 8) else (image.height, image.width)
            found[file] = _Header(sides, grey=image.mode in ("1", "L"))
    if not any(found.values()):
        raise InputError(f"None of the images in {folder} can be read: check {listed(files)}.")
    return found


def _has_colour(path: Path) -> bool:
    with suppress(_UnreadableError), _opened(path) as file:
        image = _decode(file, (_LONGEST_SIDE, _LONGEST_SIDE))
        return image.mode == "RGB" and bool(np.diff(np.asarray(image.reduce(max(image.size) // 256 + 1))).any())
    return False


def _grey_note(X: NDArray[np.floating], shape: tuple[int, ...]) -> list[str]:
    """Return the note, if any, on test images or new images without the colour that the model reads."""
    n_grey = sum(not np.diff(row.reshape(shape)).any() for row in X) if len(shape) == 3 else 0
    note = f"The model reads colour, but got {counted(n_grey, 'grey image')}: train with dataset.color=false for such."
    return [note] if n_grey else []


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


@contextmanager
def _opened(path: Path) -> Iterator[Image]:
    """Read an image's header. The limit on its pixels is Pillow's, which also warns from half of it."""
    from PIL import Image

    try:
        with reading(path, "an image", "replace or remove it"), warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is turned.
            with path.open("rb") as stream, Image.open(stream, formats=_formats()) as file:
                yield file
    except InputError as error:
        if not isinstance(error.__cause__, Image.DecompressionBombError):
            raise _UnreadableError(error) from error
        pixels, limit = map(int, re.findall(r"\d+", str(error.__cause__)))
        raise InputError(f"{path} has {pixels:,} pixels, past the limit of {limit:,}: shrink or remove it.") from None


def _decode(image: Image, size: tuple[int, int]) -> Image:
    """Return an image that is to be shown at `size`: upright, on white, as RGB or as floats from 0 to 255."""
    from PIL import Image, ImageOps

    image.draft(None, (2 * max(size), 2 * max(size)))  # A large JPEG decodes far faster at a fraction of its size.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        return Image.fromarray(np.asarray(image, dtype=np.float32) / 257)  # 65,535 / 255
    if image.mode == "F" and not np.isfinite(np.asarray(image)).all():
        raise ValueError("some pixels are NaN or infinite")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("F" if image.mode in ("1", "L", "F") else "RGB")


def _stack(
    paths: list[Path], shape: tuple[int, ...], notes: list[str]
) -> tuple[NDArray[np.floating], dict[int, InputError]]:
    """Return the readable images as flat rows, and the error of each other one by its position."""
    from PIL import Image

    check_size("The images", (len(paths), *shape), _TOO_MANY_FIX)
    is_large = len(paths) * math.prod(shape) > _MOST_IN_DOUBLE_PRECISION
    X = np.empty((len(paths), *shape), np.float32 if is_large else np.float64)
    size, n_resized, failures = (shape[1], shape[0]), 0, dict[int, InputError]()
    for position, path in enumerate(paths):
        try:
            with _opened(path) as file:
                image = _decode(file, size)
                pixels = (image.convert("F") if len(shape) == 2 else image).resize(size, Image.Resampling.BILINEAR)
        except _UnreadableError as error:
            failures[position] = error
            continue
        n_resized += image.size != size
        X[position - len(failures)] = np.atleast_3d(np.asarray(pixels)) if len(shape) == 3 else np.asarray(pixels)
    if n_resized:
        notes.append(f"Resized {counted(n_resized, 'image')} to {shape[0]} x {shape[1]} pixels (height x width).")
    return X.reshape(len(paths), -1)[: len(paths) - len(failures)], failures
