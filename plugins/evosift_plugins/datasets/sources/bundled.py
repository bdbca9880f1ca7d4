"""Datasets that come with scikit-learn, and so need no network."""

from evosift import Dataset
from evosift_plugins.datasets.sources.feature_names import pixel_names


def digits() -> Dataset:
    """1,797 handwritten digits of 8 x 8 pixels.

    The data are those of Alpaydin and Kaynak, from the UCI repository, as shipped with scikit-learn. New images must be
    light on dark.
    """
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return Dataset(
        X=X.copy(),
        y=y,
        feature_names=pixel_names((8, 8)),
        kind="images",
        sample_shape=(8, 8),
        target_name="digit",
        reading={"classes": list(range(10)), "scale": 16 / 255},
    )


def breast_cancer() -> Dataset:
    """569 breast masses, benign or malignant, with 30 measures of their cell nuclei.

    The data are those of Wolberg, Street and Mangasarian, from the UCI repository, as shipped with scikit-learn.
    """
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    return Dataset(
        X=data.data,
        y=data.target_names[data.target],
        feature_names=tuple(data.feature_names.tolist()),
        target_name="diagnosis",
        reading={"classes": data.target_names.tolist()},
    )
