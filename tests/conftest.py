import gc
import os

import pytest
from hypothesis import settings

from flowbid.backends.mininet import requirements
from flowbid_core.errors import InputError
from tests.harness import FLOWER_PYTHON, WITHOUT_SUDO, Flowbid

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")
# Some mirrors ask for years of time-out, and the hub's client then overflows in epoll.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 10**6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(10**6)


def pytest_runtest_setup(item):
    if item.get_closest_marker("mininet"):
        try:
            requirements.require_machine()
        except InputError as obstacle:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(obstacle))


def pytest_sessionfinish():
    gc.unfreeze()  # or triton would report its frozen objects as leaks


@pytest.fixture(params=["the tester", "no sudo"])
def any_user(request):
    return request.param


@pytest.fixture
def flowbid(tmp_path, request):
    """A test that is marked `without_sudo`, or takes `any_user`, runs it as such a user."""
    wanted = "any_user" in request.fixturenames and request.getfixturevalue("any_user") == "no sudo"
    unprivileged = wanted or request.node.get_closest_marker("without_sudo")
    command = Flowbid(tmp_path, WITHOUT_SUDO if unprivileged else ())
    yield command
    command.end_all()


@pytest.fixture
def with_flwr(flowbid):
    """The fixture `flowbid` runs its commands in the environment that has flwr."""
    if not os.path.exists(FLOWER_PYTHON):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run scripts/setup --dev for flwr")
    flowbid.python = FLOWER_PYTHON
