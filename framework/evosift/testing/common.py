"""What the checks of every kind share."""

import pickle
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.plugins.registry import make, registry

N_COLUMNS = 8


class ContractError(AssertionError):
    """A component breaks its contract. The message says how."""


def require(condition: Any, breach: str) -> None:
    if not condition:
        raise ContractError(breach)


@contextmanager
def checking(what: str) -> Iterator[None]:
    """Name the component in any failure, and refuse draws from the global generators."""
    before = _global_chance()
    try:
        yield
        require(_global_chance() == before, "it draws from a global random generator, so no seed repeats a run")
    except ContractError as error:
        raise ContractError(f"The {what} breaks its contract: {error}.") from error.__cause__
    except Exception as error:
        raise ContractError(f"The {what} breaks its contract: it raised {type(error).__name__}: {error}") from error


def built(kind: str, name: str, options: Mapping[str, Any]) -> Any:
    """Build a component whose factory is fit to be listed."""
    require(registry().find(kind, name).summary, "its factory has no docstring, whose first line is its summary")
    return make(kind, name, **options)


def table(*, regression: bool = False, n_classes: int = 3) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Return 90 rows without ties. Only the first two columns say anything of the target."""
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(90, N_COLUMNS)), np.arange(90) % n_classes
    X[:, :2] += 2.5 * codes[:, None]
    return X, X[:, :2].sum(axis=1) if regression else np.array(["ash", "elm", "oak"])[codes]


def close(a: Any, b: Any, tolerance: float = 1e-9) -> bool:
    """Tell whether two arrays have one shape and, but for rounding, the same values."""
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype.kind != "f" or a.shape != b.shape:
        return np.array_equal(a, b)
    return np.allclose(a, b, rtol=tolerance, atol=tolerance)


def _global_chance() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
