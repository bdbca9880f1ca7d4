import numpy as np
import pytest

from evosift import make


@pytest.mark.parametrize("name", ["nn", "nfl", "nfp"])
@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ("codes_", np.array([0, 1, 0, 2])),
        ("codes_", np.array([0, 1, 0, -1])),
        ("codes_", np.array([0.0, 1, 0, 1])),
        ("codes_", np.array([0, 1, 0])),
        ("prototypes_", np.eye(4)[:, :3]),
        ("classes_", np.array(["a"])),
    ],
)
def test_rows_and_classes_that_do_not_match_are_unsound(name, attribute, value):
    model = make("classifier", name)
    assert model.has_sound_state()
    assert model.fit(np.eye(4), list("abab")).has_sound_state()
    setattr(model, attribute, value)
    assert not model.has_sound_state()
