import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
