import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of other groups' recordings, which is not part of the project."""
    folder = os.environ.get("PUNCTUM_TEST_DATA")
    if not folder:
        pytest.skip("PUNCTUM_TEST_DATA is not set")
    return Path(folder)
