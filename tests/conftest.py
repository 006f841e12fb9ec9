import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEPUP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings and scores that `STEPUP_TEST_DATA` names."""
    if not os.environ.get("STEPUP_TEST_DATA"):
        pytest.skip("STEPUP_TEST_DATA is not set")
    return Path(os.environ["STEPUP_TEST_DATA"])
