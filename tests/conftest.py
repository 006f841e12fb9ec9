import os
from pathlib import Path

import pytest

# Between them, these use every dependency. `.ci/run` repeats them on the lowest versions.
QUICK = (
    *("tests/eval/", "tests/submissions/", "test_cli_score_fuse.py", "test_own_parts.py", "test_run.py"),
    *("tests/gaitvideo/test_cli.py", "tests/gaitvideo/test_decode.py"),
)


def pytest_collection_modifyitems(items):
    for item in items:
        if any(part in item.nodeid for part in QUICK):
            item.add_marker("quick")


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
