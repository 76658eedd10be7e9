import os

import pytest
from hypothesis import settings

from flowbid import doctor
from tests.harness import Flowbid

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("mininet") and not (mininet := doctor.examine()[-1]).ok:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(mininet.text)


@pytest.fixture
def flowbid(tmp_path):
    command = Flowbid(tmp_path)
    yield command
    command.end_all()
