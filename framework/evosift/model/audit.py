"""What a stored model may hold. The rules come from this installation, never from the file.

skops builds only types that it or we trust. A file can have it call any of them with any arguments, so we add only
classes whose constructors touch nothing outside the object. Functions and other libraries' objects reach skops as
plain data (`packing.py`). Its own list is wider than a model needs, so `audit` walks what was built before any is used.
"""

import inspect
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from types import NoneType
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import interp1d
from sklearn import feature_selection, metrics
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch, all_estimators, check_array
from sklearn.utils.metadata_routing import MetadataRequest

from evosift.errors import InputError
from evosift.model.origins import level_name
from evosift.plugins.capabilities import ChecksItsState
from evosift.plugins.options import check_options
from evosift.plugins.registry import registry
from evosift.scoring.fitting import Translator

# Libraries beside scikit-learn whose models' state is data. Each reads its own format of trees, without pickle.
_COMPANIONS = ("catboost", "imblearn", "lightgbm", "xgboost")
_SPARSE = (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix)
_READS_FILES = "feature_extraction"  # Its vectorisers open the files that cells name.
_RANDOM = (np.random.RandomState, np.random.Generator)
_DATA = (NoneType, int, float, str, bytes, bytearray, slice, np.generic, np.dtype, *_RANDOM)
_REMADE = interp1d  # No file can hold one: an isotonic regression makes its own anew when it is read.


def name_of(kind: Any) -> str:
    return f"{'numpy' if isinstance(kind, np.ufunc) else kind.__module__}.{kind.__name__}"


def check_names(names: Iterable[str]) -> None:
    """Refuse to have skops build anything but scikit-learn's models, plugins' estimators and their data."""
    known = {*_plugins_estimators(), *map(name_of, (*_SPARSE, Bunch, level_name, np.dtype))}
    if foreign := [name for name in names if name not in known and not is_scikit_learns(_scikit_learn_class(name))]:
        raise _distrust(", ".join(foreign))


def is_scikit_learns(kind: type | None) -> bool:
    """Tell whether a class is one of scikit-learn's estimators or their parts, such as a kernel, a loss or a tree."""
    return kind is not None and _is_for_models(kind.__module__)


def is_companions(kind: type) -> bool:
    """Tell whether a class is a public estimator or booster of a companion library. Dask's would call a cluster."""
    is_model = issubclass(kind, BaseEstimator) or hasattr(kind, "predict")
    return _package(kind) in _COMPANIONS and is_model and not kind.__name__.startswith(("_", "Dask"))


def companion_class(name: str) -> type:
    """Find a class for which `is_companions` holds. Only the library itself is imported, whatever the name."""
    package, *path = name.split(".")
    if package not in _COMPANIONS:
        raise _distrust(name)
    try:
        found: Any = import_module(package)
    except ImportError as error:
        raise InputError(f"it needs {package}, which cannot be imported ({error}): install it") from error
    for part in path:
        found = getattr(found, "__dict__", {}).get(part)
    if not (isinstance(found, type) and is_companions(found)):
        raise _distrust(name)
    return found


def is_harmless(value: Any) -> bool:
    """Tell whether `value` is a function that only computes, or a type that serves as a dtype."""
    can_be = isinstance(value, type | np.ufunc) or inspect.isfunction(value)
    return can_be and _harmless().get(name_of(value)) is value


def harmless_function(name: str) -> Any:
    """Find a function or type for which `is_harmless` holds."""
    if name not in _harmless():
        raise _distrust(name)
    return _harmless()[name]


def audit(content: Any) -> None:
    """Refuse anything but data and trusted estimators, and indices that compiled code would follow unchecked."""
    of_plugins, waiting = _plugins_estimators(), [content]
    seen = {}  # It keeps the values alive, since a state that is made on request could pass its id on.
    while waiting:
        value = waiting.pop()
        if isinstance(value, (*_DATA, _REMADE)) or value is level_name or is_harmless(value) or id(value) in seen:
            continue
        seen[id(value)] = value
        kind = type(value)
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple | set):
            waiting += value
        elif isinstance(value, np.ndarray):
            waiting += value.ravel().tolist() if value.dtype.hasobject else []
        elif kind in _SPARSE:
            kind.check_format(value, full_check=True)
            waiting += vars(value).values()
        elif kind is partial:
            waiting += [value.func, value.args, value.keywords, vars(value)]
        elif hasattr(value, "__name__") and callable(value):
            # In an attribute, any other function or class could stand in for a method.
            raise InputError(f"it holds the function or class {value.__name__}, and only data may be stored")
        elif is_companions(kind) or kind is Translator:
            waiting.append(value.__getstate__())
        elif is_scikit_learns(kind) or name_of(kind) in of_plugins:
            if not _has_sound_indices(value):
                raise InputError(f"its {kind.__name__} points outside its own arrays")
            waiting += getattr(value, "__dict__", {}).values()
        else:
            raise InputError(f"it holds the type {name_of(kind)}, which is no estimator of scikit-learn or of a plugin")


def _distrust(names: str) -> InputError:
    return InputError(
        f"it holds {names}, which evosift does not trust. If that is a plugin's or another version's, install the "
        "plugins and versions that the run's result.json lists"
    )


def _plugins_estimators() -> set[str]:
    components = [*registry().components("extractor"), *registry().components("classifier")]
    packages = {_package(component.factory) for component in components} - {"evosift", "sklearn"}
    return {name_of(kind) for kind in _subclasses(BaseEstimator) if _package(kind) in packages}


@cache
def _model_packages() -> set[str]:
    """Return the parts of scikit-learn that make models, which leaves out its downloaders and its utilities."""
    with_estimators = {kind.__module__.split(".")[1] for _, kind in all_estimators() if _package(kind) == "sklearn"}
    return (with_estimators | {"metrics", "_loss"}) - {_READS_FILES}


def _is_for_models(module: str) -> bool:
    package, *path = module.split(".")
    if module in ("_loss", MetadataRequest.__module__):  # Some builds leave the package out of compiled losses' names.
        return True
    return package == "sklearn" and bool(path) and path[0] in _model_packages() and "tests" not in path


def _scikit_learn_class(name: str) -> type | None:
    module, _, member = name.rpartition(".")
    if not (module.startswith("sklearn.") and _is_for_models(module)):
        return None
    try:
        found = getattr(import_module(module), member)
    except ImportError, AttributeError:
        return None
    return found if isinstance(found, type) else None


@cache
def _harmless() -> dict[str, Any]:
    """Return by name NumPy's elementwise functions, scikit-learn's metrics and tests of features, and dtypes."""
    public = [getattr(module, name) for module in (metrics, feature_selection) for name in module.__all__]
    functions = [check_array, *filter(inspect.isfunction, public)]
    elementwise = [value for value in vars(np).values() if isinstance(value, np.ufunc)]
    dtypes = [object, str, bool, int, float, *(kind for kind in _subclasses(np.generic) if _package(kind) == "numpy")]
    return {name_of(value): value for value in (*functions, *elementwise, *dtypes)}


def _has_sound_indices(value: Any) -> bool:
    if hasattr(value, "children_left"):  # A decision tree's nodes.
        return 0 < value.node_count == value.capacity and _is_tree(
            value.children_left == -1, value.children_left, value.children_right, value.feature, value.n_features
        )
    if type(value).__name__ == "TreePredictor":  # Those of histogram boosting.
        nodes = value.nodes
        is_leaf, n_sets = nodes["is_leaf"] != 0, len(value.raw_left_cat_bitsets)
        has_its_sets = (nodes["bitset_idx"][~is_leaf & (nodes["is_categorical"] != 0)] < n_sets).all()
        return (
            len(nodes) > 0 and has_its_sets and _is_tree(is_leaf, nodes["left"], nodes["right"], nodes["feature_idx"])
        )
    if hasattr(value, "tree_"):
        return value.tree_.n_features == value.n_features_in_
    if is_scikit_learns(type(value)):
        return True
    if value.get_params(deep=False).keys() <= vars(value).keys():
        check_options(value)
    return not isinstance(value, ChecksItsState) or value.has_sound_state()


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
