"""The classifiers that a user lists as members of an ensemble."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import clone, is_classifier

from evosift import InputError, make


def build_members(option: str, listed: Sequence[Any], defaults: Mapping[str, Mapping[str, Any]]) -> list[Any]:
    """Return unfitted classifiers for names, mappings like {"name": "svm", "kernel": "linear"} or estimators.

    `defaults` holds, by name, options that apply unless a mapping gives its own.
    """
    members = []
    for item in listed:
        if isinstance(item, str | Mapping):
            options = {"name": item} if isinstance(item, str) else dict(item)
            name = options.pop("name", None)
            if not isinstance(name, str):
                raise InputError(f"{item!r} in {option} has no name: write it like {{name: nn, k: 3}}.")
            item = make("classifier", name, **{**defaults.get(name, {}), **options})
        if isinstance(item, type) or not hasattr(item, "__sklearn_tags__") or not is_classifier(item):
            raise InputError(f"{item!r} in {option} is no classifier: give a name or a scikit-learn one.")
        members.append(clone(item))
    if not members:
        raise InputError(f"{option} is empty: list at least one classifier.")
    return members
