"""Every reader of a file offers and checks the options that say how it is written."""

import pytest

from evosift import InputError, make
from evosift.plugins.options import options_of
from evosift.plugins.registry import registry

WRITING = ["header", "separator", "decimal", "encoding", "missing", "skip_rows", "sheet", "variable"]


@pytest.mark.parametrize("kind", ["dataset", "reader"])
@pytest.mark.parametrize("name", ["table", "signals"])
def test_they_are_listed_last_and_left_to_be_guessed(kind, name):
    last = list(options_of(registry().find(kind, name).factory).values())[-len(WRITING) :]
    assert [(option.name, option.default) for option in last] == [(option, None) for option in WRITING]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"skip_rows": -1}, "from 0 up"),
        ({"decimal": "dot"}, "'point', 'comma'"),
        ({"group_copies": "x"}, "true or false"),
        ({"ragged": True}, "ragged"),
        ({"form": None}, "form"),
    ],
)
def test_bad_ones_are_refused(option, message):
    with pytest.raises(InputError, match=message):
        make("dataset", "table", path="unread.csv", **option)
