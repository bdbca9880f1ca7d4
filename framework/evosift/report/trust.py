"""What a stored model may hold. The list comes from this installation, never from the file.

skops builds only types that it or we trust, and calls nothing else. Its own list is wider than a model needs, so
`audit` then walks what was built before any of it is used.
"""

from collections.abc import Iterator
from types import NoneType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from evosift.errors import InputError
from evosift.options import check_options
from evosift.registry import registry
from evosift.study.pipelines import level_name

_TREE = "sklearn.tree._tree.Tree"
_BINNED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# Parts of scikit-learn's fitted classifiers and regressors that hold only numbers.
_PARTS = (
    _TREE,
    _BINNED_TREE,
    "sklearn._loss.loss.HalfTweedieLoss",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
)
_SPARSE = (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix)
_LOSSES = ("sklearn._loss.", "_loss.", "sklearn.linear_model._sgd_fast.")
_READS_FILES = "sklearn.feature_extraction."  # Its vectorisers open the files that cells name.
_DATA = (NoneType, int, float, str, bytes, slice, np.generic, np.dtype, np.random.RandomState, np.random.Generator)


def name_of(kind: Any) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def trusted_names() -> list[str]:
    """Return what we add to skops's list: the estimators of installed plugins, and one function that joins text."""
    components = [*registry().components("extractor"), *registry().components("classifier")]
    packages = {_package(component.factory) for component in components} - {"evosift", "sklearn"}
    estimators = {name_of(kind) for kind in _subclasses(BaseEstimator) if _package(kind) in packages}
    return sorted({*estimators, *_PARTS, *map(name_of, _SPARSE), name_of(level_name), "numpy.dtype"})


def audit(content: Any) -> None:
    """Refuse anything but data and trusted estimators, and indices that compiled code would follow unchecked."""
    trusted, waiting, seen = set(trusted_names()), [content], set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, _DATA) or value is level_name or id(value) in seen:
            continue
        seen.add(id(value))
        name = name_of(type(value))
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple | set):
            waiting += value
        elif isinstance(value, np.ndarray):
            waiting += value.ravel().tolist() if value.dtype.hasobject else []
        elif type(value) in _SPARSE:
            type(value).check_format(value, full_check=True)
            waiting += vars(value).values()
        elif hasattr(value, "__name__") and callable(value):
            # In an attribute, a function or a class could stand in for a method. Number types serve as dtypes.
            if not (isinstance(value, type) and issubclass(value, np.generic | int | float)):
                raise InputError(f"it holds the function or class {value.__name__}, and only data may be stored")
        elif name in trusted or _is_scikit_learns(value, name):
            _check_indices(value, name)
            waiting += getattr(value, "__dict__", {}).values()
        else:
            raise InputError(f"it holds the type {name}, which is no estimator of scikit-learn or of a plugin")


def _is_scikit_learns(value: Any, name: str) -> bool:
    is_estimator = isinstance(value, BaseEstimator) and name.startswith("sklearn.")
    return (is_estimator and not name.startswith(_READS_FILES)) or name.startswith(_LOSSES)


def _check_indices(value: Any, name: str) -> None:
    sound = True
    if name == _TREE:
        sound = 0 < value.node_count == value.capacity and _is_tree(
            value.children_left == -1, value.children_left, value.children_right, value.feature, value.n_features
        )
    elif name == _BINNED_TREE:
        nodes = value.nodes
        sound = len(nodes) > 0 and _is_tree(nodes["is_leaf"] != 0, nodes["left"], nodes["right"], nodes["feature_idx"])
    elif hasattr(value, "tree_"):
        sound = value.tree_.n_features == value.n_features_in_
    elif not name.startswith(("sklearn.", "_loss.")):
        if value.get_params(deep=False).keys() <= vars(value).keys():
            check_options(value)
        if hasattr(value, "codes_") and hasattr(value, "prototypes_"):
            codes = np.asarray(value.codes_)
            sound = (
                codes.dtype.kind == "i"
                and codes.shape == value.prototypes_.shape[:1]
                and np.array_equal(np.unique(codes), np.arange(len(value.classes_)))
            )
    if not sound:
        raise InputError(f"its {type(value).__name__} points outside its own arrays")


def _is_tree(is_leaf: Any, left: Any, right: Any, feature: Any, n_features: float = np.inf) -> bool:
    """Tell whether every branch leads onwards to a node that exists."""
    inner = np.flatnonzero(~is_leaf)
    onwards = all(((child[inner] > inner) & (child[inner] < len(is_leaf))).all() for child in (left, right))
    return onwards and bool(((feature[inner] >= 0) & (feature[inner] < n_features)).all())


def _package(thing: Any) -> str:
    return str(getattr(thing, "__module__", "evosift")).partition(".")[0]


def _subclasses(kind: type) -> Iterator[type]:
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield child
        yield from _subclasses(child)
