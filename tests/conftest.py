import gc
import os

import pytest

from somfuse._util import threads
from somfuse_service import cli

for name in [name for name in os.environ if name.startswith("SOMFUSE_") and not name.startswith("SOMFUSE_TEST_")]:
    del os.environ[name]  # a developer's own database and keys must not reach the tests
gc.set_threshold(cli.YOUNG_OBJECTS)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests of faults mostly wait."""
    return threads.usable_cores() + 1


def pytest_collection_finish():
    gc.freeze()
