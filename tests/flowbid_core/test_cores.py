import threading
import time

import pytest

from flowbid_core import cores


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(cores, "available", lambda: 4)


def test_results_keep_their_order():
    assert cores.spread(str, range(9)) == list("012345678")
    assert cores.spread(str, []) == []


def test_one_thread_is_the_callers():
    threads = cores.spread(lambda _: threading.get_ident(), range(3), most=1)
    assert threads == [threading.get_ident()] * 3


def test_work_that_is_spread_counts_as_the_callers():
    def spin(_):
        began = time.thread_time()
        while time.thread_time() - began < 0.01:
            pass

    began = cores.cpu_seconds()
    cores.spread(spin, range(4))
    assert cores.cpu_seconds() - began >= 0.04
