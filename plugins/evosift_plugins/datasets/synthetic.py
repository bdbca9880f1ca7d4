"""Generated datasets: weak Gaussian features with a known Bayes rate, and drawn shapes."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from evosift import Count, Dataset, Factories, Range, hookimpl
from evosift.scoring import Floats
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.sources.table import read_table

Case = Literal["blocks", "low_overlap", "high_overlap", "unbalanced", "embedded"]
Rows = Annotated[int, Range(10)]
Seed = Annotated[int, Range(0)]

_FREQUENCIES = 4096
# Class B's shift and spread, in standard deviations of class A, and its share of the rows.
_OVERLAP_CASES = {
    "low_overlap": (2.0, 1.0, 0.5),
    "high_overlap": (1.0, 1.0, 0.5),
    "unbalanced": (1.0, 1.0, 0.8),
    "embedded": (0.5, 0.3, 0.5),
}


@hookimpl
def evosift_datasets() -> Factories:
    return {"weak_features": weak_features, "shapes": shapes}


@hookimpl
def evosift_readers() -> Factories:
    return {"weak_features": read_table, "shapes": read_table}


class Gaussians(NamedTuple):
    """Two classes over independent blocks. In each, A is N(0, scale^2 I) and B is shifted and rescaled."""

    shifts: Floats  # (blocks, columns): B's mean, in units of the block's scale.
    spreads: Floats  # (blocks,): B's standard deviation over A's.
    scales: Floats  # (blocks,)
    share: float  # Of the rows that are B.

    def bayes_rate(self) -> float:
        """Return the accuracy of the best possible classifier."""
        width, distances, r = self.shifts.shape[1], np.linalg.norm(self.shifts, axis=1), self.spreads
        # For standard normal z, a block adds a |z|^2 + b z_1 + c to the log-odds of the row's own class.
        prior, volume = np.log(self.share / (1 - self.share)), width * np.log(r)
        of_a = (1 / r**2 - 1) / 2, distances / r**2, np.sum(distances**2 / r**2 / 2 + volume) - prior
        of_b = (r**2 - 1) / 2, distances * r, np.sum(distances**2 / 2 - volume) + prior
        return (1 - self.share) * _chance_positive(width, *of_a) + self.share * _chance_positive(width, *of_b)


def _chance_positive(width: int, a: Floats, b: Floats, c: float) -> float:
    """Return P(c + sum of (a |z|^2 + b z_1) > 0), by inverting its characteristic function (Gil-Pelaez)."""
    reach = abs(c + width * a.sum()) + 20 * np.sqrt(np.sum(2 * width * a**2 + b**2))
    steps = np.arange(_FREQUENCIES) + 0.5
    t = steps * 2 * np.pi / reach
    logs = 1j * c * t
    for square, linear in zip(a, b, strict=True):
        logs -= width / 2 * np.log(1 - 2j * square * t) + (linear * t) ** 2 / (2 - 4j * square * t)
    return float(0.5 + np.sum(np.exp(logs).imag / steps) / np.pi)


def weak_gaussians(*, case: Case = "blocks", n_blocks: int = 101, block_size: int = 30, seed: int = 0) -> Gaussians:
    """Return the distribution that `weak_features` draws from with the same options.

    Examples
    --------
    >>> round(weak_gaussians(case="low_overlap").bayes_rate(), 3)
    0.841
    """
    if case != "blocks":
        shift, spread, share = _OVERLAP_CASES[case]
        return Gaussians(np.array([[0, shift]]), np.array([spread]), np.array([0.5]), share)
    rng = np.random.default_rng([seed, 0])
    # Two close Gaussians at the Fisher distance d, d^2 = |shift|^2 + 2 n ln(spread)^2, are told apart with
    # the accuracy Phi(d / 2). Up to half of d^2 goes to the spread.
    distances, by_spread = 2 * ndtri(rng.uniform(0.52, 0.56, n_blocks)), rng.uniform(0, 0.5, n_blocks)
    directions = rng.normal(size=(n_blocks, block_size))
    lengths = distances * np.sqrt(1 - by_spread) / np.linalg.norm(directions, axis=1)
    spreads = np.exp(rng.choice([-1, 1], n_blocks) * distances * np.sqrt(by_spread / (2 * block_size)))
    return Gaussians(directions * lengths[:, None], spreads, rng.uniform(0.5, 2, n_blocks), 0.5)


def weak_features(
    *,
    case: Case = "blocks",
    n_rows: Rows = 2000,
    n_blocks: Annotated[int, Range(1, 10_000)] = 101,
    block_size: Count = 30,
    seed: Seed = 0,
) -> Dataset:
    """Two Gaussian classes in many blocks that are each 52-56% accurate, after the APCC paper.

    Parameters
    ----------
    case : {"blocks", "low_overlap", "high_overlap", "unbalanced", "embedded"}
        The weak blocks, or one of the paper's four examples in two columns.
    n_rows : int
        The number of rows.
    n_blocks, block_size : int
        The number of weak blocks, and the columns of each.
    seed : int
        Draws both the distribution and the rows.

    Notes
    -----
    In `weak_features`, the best possible accuracy on one block is drawn from 52-56%. Up to half of a block's separation
    comes from unequal spreads and the rest from a shift. The paper also varies the balance of classes by block, which
    rows shared by all blocks cannot do. The Bayes rate is in the dataset's notes, and
    `evosift_plugins.datasets.synthetic.weak_gaussians(...).bayes_rate()` computes it.

    The paper gives only the means of its first two examples; the rest is ours. In standard deviations of class A, class
    B is shifted by 2 in "low_overlap", and by 1 in "high_overlap" and in "unbalanced", where it has 80% of the rows. In
    "embedded" it is shifted by 0.5 and has a spread of 0.3.
    """
    n_columns = n_blocks * block_size if case == "blocks" else 2
    check_size("weak_features", (n_rows, n_columns), "lower n_rows, n_blocks or block_size")
    model = weak_gaussians(case=case, n_blocks=n_blocks, block_size=block_size, seed=seed)
    rng = np.random.default_rng([seed, 1])
    is_b = rng.permutation(n_rows) < round(model.share * n_rows)
    X = rng.normal(size=(n_rows, *model.shifts.shape))
    X[is_b] = X[is_b] * model.spreads[:, None] + model.shifts
    X *= model.scales[:, None]
    names = [f"block{block + 1}_{column + 1}" for block, column in np.ndindex(model.shifts.shape)]
    return Dataset(
        X=X.reshape(n_rows, -1),
        y=np.where(is_b, "B", "A"),
        feature_names=tuple(names) if case == "blocks" else ("x", "y"),
        reading={"classes": ["A", "B"]},
        notes=(f"The data are generated, with a Bayes rate of {model.bayes_rate():.1%}: the best expected accuracy.",),
    )


def draw_shapes(n_rows: int, size: int, seed: int) -> tuple[NDArray[np.bool_], NDArray[np.str_]]:
    """Return square images (n_rows, size, size) of one shape each, half of them crosses, and their classes."""
    rng = np.random.default_rng(seed)
    is_cross = rng.permutation(n_rows) < n_rows // 2
    images = np.zeros((n_rows, size, size), dtype=bool)
    for image, cross in zip(images, is_cross, strict=True):
        sides = rng.integers(size // 5, size + 1, 2)
        top, left = rng.integers(0, size - sides + 1)
        box = image[top : top + sides[0], left : left + sides[1]]
        if cross:
            rim_down, rim_across = np.maximum(1, sides * rng.uniform(0.2, 0.45, 2)).astype(int)
            box[rim_down:-rim_down] = box[:, rim_across:-rim_across] = True
        else:
            box[:] = True
    return images, np.where(is_cross, "cross", "rectangle")


def shapes(*, n_rows: Rows = 200, size: Annotated[int, Range(15)] = 32, seed: Seed = 0) -> Dataset:
    """Crosses and rectangles, drawn as images and measured for area and perimeter.

    Parameters
    ----------
    n_rows : int
        The number of images.
    size : int
        The side of an image, in pixels.
    seed : int
        Seeds the drawing.
    """
    check_size("The images of shapes", (n_rows, size, size), "lower n_rows or size")
    images, classes = draw_shapes(n_rows, size, seed)
    framed = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    edges = sum(np.diff(framed, axis=axis).sum(axis=(1, 2)) for axis in (1, 2))
    return Dataset(
        X=np.column_stack([images.sum(axis=(1, 2)), edges]).astype(np.float64),
        y=classes,
        feature_names=("area", "perimeter"),
        target_name="shape",
        reading={"classes": ["cross", "rectangle"]},
        notes=("The data are generated.",),
    )
