"""The figure of a fitted `MixtureClassifier`."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Patch
from scipy.stats import norm
from sklearn.utils.validation import check_is_fitted

from evosift.scoring import Floats

_MOST_POINTS = 2000
_MOST_LEGEND_ENTRIES = 20

Component = tuple[float, Floats, Floats]  # Weight, mean and covariance, on the axes of the figure.


def draw_mixtures(model: Any, ax: Any, X: Floats | None, y: Any) -> Any:
    """Draw each class's components in its own colour, and return the Axes."""
    check_is_fitted(model)
    ax = Figure(layout="constrained").add_subplot() if ax is None else ax
    view, shift, names = _view(model)
    n_classes = len(model.classes_)
    if n_classes <= 20:
        colors = colormaps["tab10" if n_classes <= 10 else "tab20"](np.arange(n_classes))
    else:
        colors = colormaps["turbo"](np.linspace(0, 1, n_classes))
    if X is not None:
        rows = np.random.default_rng(0).permutation(len(X))[:_MOST_POINTS]
        points = (X[rows] - model.origin_) / model.units_ @ view + shift
        tints = np.full((len(rows), 4), 0.5)
        for label, color in zip(model.classes_, colors, strict=True):
            tints[[] if y is None else np.asarray(y)[rows] == label] = color
        if len(names) == 1:
            ax.scatter(points, np.zeros(len(rows)), c=tints, marker="|", alpha=0.5)
        else:
            ax.scatter(*points.T, c=tints, s=9, alpha=0.4, linewidths=0)
    for mixture, color in zip(model.mixtures_, colors, strict=True):
        components = [
            (weight, mean @ view + shift, (view.T @ spread if spread.ndim == 2 else view.T * spread) @ view)
            for weight, mean, spread in zip(mixture.weights_, mixture.means_, mixture.covariances_, strict=True)
        ]
        (_draw_densities if len(names) == 1 else _draw_ellipses)(ax, components, color)
    ax.autoscale_view()
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1] if len(names) == 2 else "density", parse_math=False)
    if n_classes <= _MOST_LEGEND_ENTRIES:
        keys = [Patch(color=color) for color in colors]
        legend = ax.legend(keys, ["."] * n_classes, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        for text, label in zip(legend.get_texts(), model.classes_, strict=True):
            text.set(text=str(label), parse_math=False)  # Matplotlib would act on "$" and a leading "_".
    return ax


def _view(model: Any) -> tuple[Floats, Any, list[str]]:
    """Return the linear map from standardised rows to the figure's axes, its offset, and their names."""
    width = model.n_features_in_
    if width <= 2:
        names = getattr(model, "feature_names_in_", [f"x{column}" for column in range(width)])
        return np.diag(model.units_[0]), model.origin_[0], list(names)
    means = [mixture.means_ * np.sqrt(mixture.weights_)[:, None] for mixture in model.mixtures_]
    axes = np.linalg.svd(np.vstack([*means, np.zeros(width)]), full_matrices=False)[2]
    return axes[:2].T, 0.0, [f"direction {number} of {width} features" for number in (1, 2)]


def _draw_densities(ax: Any, components: list[Component], color: Any) -> None:
    weights, means, variances = (np.ravel(part) for part in zip(*components, strict=True))
    grid = np.sort((means + np.sqrt(variances) * np.linspace(-4, 4, 120)[:, None]).ravel())
    curves = weights * norm.pdf(grid[:, None], means, np.sqrt(variances))
    ax.plot(grid, curves, color=color, linewidth=0.8, linestyle="--")
    ax.plot(grid, curves.sum(axis=1), color=color)


def _draw_ellipses(ax: Any, components: list[Component], color: Any) -> None:
    for weight, mean, covariance in components:
        variances, axes = np.linalg.eigh(covariance)
        angle, diameters = np.degrees(np.arctan2(axes[1, 0], axes[0, 0])), 2 * np.sqrt(np.abs(variances))
        fill = (*color[:3], 0.05 + 0.25 * weight)
        ax.add_patch(Ellipse(tuple(mean), *diameters, angle=angle, facecolor=fill, edgecolor=color))
        ax.add_patch(Ellipse(tuple(mean), *2 * diameters, angle=angle, fill=False, edgecolor=color, ls="--", lw=0.7))
    ax.plot(*np.array([mean for _, mean, _ in components]).T, "P", color=color, mec="white", ms=8)
