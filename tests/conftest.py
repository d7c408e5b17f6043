import os
import time
from pathlib import Path

import pytest
from hypothesis import settings

from pipelines.loading import load_quickly

# The tests already run side by side. This holds for the processes that they start, too.
os.environ.setdefault("OMP_NUM_THREADS", "1")
load_quickly()

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

LONGEST_FIRST = ("tests/operations/", "tests/docs/", "tests/fieldcast/", "tests/deploy/", "tests/forecasting/", "")


def pytest_collection_modifyitems(items):
    """xdist hands out the files in this order, so that no worker is left alone with a long one at the end."""
    items.sort(key=lambda item: [item.nodeid.startswith(folder) for folder in LONGEST_FIRST].index(True))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def until():
    def wait(condition, log=None, seconds=600):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, log.read_text() if log else "it never happened"
            time.sleep(0.2)
        return found

    return wait
