"""One seed for everything in a fit, so that nothing draws from the global generators."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from evosift.errors import InputError


def seed_of(random_state: Any) -> int:
    """Return a whole number for a seed, a generator or None, which takes fresh entropy."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**32:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise InputError(f"The seed {random_state!r} must be a whole number from 0 to 2**32 - 1.")


def cloned(value: Any) -> Any:
    """Clone an estimator, also one that scikit-learn refuses because it copies its own lists, as CatBoost does."""
    try:
        return clone(value, safe=False)
    except RuntimeError:
        if isinstance(value, list | tuple):
            return type(value)(map(cloned, value))
        return type(value)(**{name: cloned(item) for name, item in value.get_params(deep=False).items()})


def seeded(estimator: Any, seed: int) -> Any:
    """Clone an estimator, giving `seed` to every part of it whose `random_state` is None."""
    unseeded = [k for k, v in estimator.get_params().items() if k.split("__")[-1] == "random_state" and v is None]
    return cloned(estimator).set_params(**dict.fromkeys(unseeded, seed))


def seeded_splitter(cv: Any, seed: int) -> Any:
    """Copy a splitter, giving it `seed` if its `random_state` is None."""
    if not hasattr(cv, "random_state"):
        return cv
    cv = copy.deepcopy(cv)
    if cv.random_state is None:
        cv.random_state = seed
    return cv
