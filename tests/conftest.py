import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

gc.set_threshold(50_000)  # As in the command: searching the libraries' objects for garbage takes much of a short test.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets, which is not part of the repository."""
    if not os.environ.get("EVOSIFT_DATA"):
        pytest.skip("EVOSIFT_DATA does not name the folder of real data")
    return Path(os.environ["EVOSIFT_DATA"]).resolve()


@pytest.fixture
def blank_figures(monkeypatch):
    """Leave a report's figures empty, for tests that are about something else. They take most of a small run."""
    from evosift.report import Folder

    write = Folder.figure
    monkeypatch.setattr(
        Folder, "figure", lambda self, name, _, caption, *size: write(self, name, lambda ax: ax.remove(), caption, 1, 1)
    )
