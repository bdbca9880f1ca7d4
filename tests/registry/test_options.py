from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evosift import Count, InputError, NonNegative, Range, Share, check_options
from evosift.plugins.options import check_values, describe, options_of


def accepts(hint, value):
    def factory(*, x: hint): ...

    try:
        check_values("factory", factory, {"x": value})
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("hint", "words", "good", "bad"),
    [
        (bool, "true or false", [True, np.False_], [1, "true", None]),
        (Count, "a whole number from 1 up", [1, np.int8(3)], [0, 1.0, True, "2"]),
        (Share, "a number from 0 to 1", [0, 0.5, np.float32(1)], [1.01, np.nan, False]),
        (NonNegative | None, "a number from 0 up or null", [None, 0.0], [-1e-9, "null"]),
        (Literal["a", 2], "one of 'a', 2", ["a", 2], ["b", 2.0, np.array([2, 2])]),
        (str | PathLike[str], "text or a path", ["a", Path()], [3, None]),
        (
            Sequence[Count],
            "a list (each a whole number from 1 up)",
            [[], (1, 2), np.array([3])],
            [[0], "12", 1, {1: 1}],
        ),
        (Mapping[str, Any], "a mapping", [{}], [[]]),
        (Any, "an object", [None, len], []),
    ],
)
def test_values_are_checked_against_annotations(hint, words, good, bad):
    assert describe(hint) == words
    assert all(accepts(hint, value) for value in good)
    assert not any(accepts(hint, value) for value in bad)


@given(st.integers(-5, 5), st.integers(-5, 5), st.floats(-6, 6) | st.integers(-6, 6))
def test_a_range_includes_its_ends(low, high, value):
    assert accepts(Annotated[float, Range(low, high)], value) == (low <= value <= high)


def reader(layout, /, path: str, *more, size: Count = 3, **rest): ...


def test_options_are_the_named_arguments():
    assert [(o.name, o.required) for o in options_of(reader).values()] == [("path", True), ("size", False)]
    assert options_of(partial(reader, size=7))["size"].default == 7


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "needs the option path: give it text"),
        ({"path": "a", "sise": 2}, "Did you mean 'size'"),
        ({"path": "a", "size": 0}, "size=0 must be a whole number from 1 up"),
    ],
)
def test_a_refusal_names_the_cause_and_the_fix(values, message):
    with pytest.raises(InputError, match=message):
        check_values("reader", reader, values)


def test_annotations_as_text_are_read_where_they_can_be():
    assert not accepts("Count", 0)
    assert accepts("OnlyForTypeCheckers", 0)


def test_an_instance_is_checked_by_its_attributes():
    @dataclass
    class Search:
        steps: Count = 1

    check_options(Search())
    with pytest.raises(InputError, match="Search option steps=0"):
        check_options(Search(0))
