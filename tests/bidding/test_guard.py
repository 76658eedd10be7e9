import contextlib
import math
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from bidding.bidders.bidder import Observation, Request, Terms
from bidding.bidders.history import History
from bidding.forward.guard import BidderGuard
from flowbid_core.plugins import Context

TERMS = Terms(budget=50, requests=10, value=100, roi_floor=0, reserve=1, max_bid=30)
REQUEST = Request({}, None, 50, 10, TERMS)
CONTEXT = Context(0, "c1", 1)


def seated(timeout=5, **methods):
    complaints = []
    return BidderGuard(SimpleNamespace(**methods), timeout, complaints.append), complaints


def spin(*_):
    while True:
        with contextlib.suppress(Exception):
            time.sleep(1)


def fail(*_):
    raise KeyError("samples")


@pytest.mark.parametrize(
    ("bid", "budget_left", "counted"), [(7.9, 50, 7), (31, 50, 30), (math.inf, 12, 12), (0, 5, 0)]
)
def test_a_bid_is_capped_and_rounded_down(bid, budget_left, counted):
    seat, complaints = seated(bid=lambda *_: bid)
    assert seat.bid(Request({}, None, budget_left, 1, TERMS), CONTEXT) == counted
    assert not complaints


@pytest.mark.parametrize(
    ("bid", "complaint"),
    [
        (lambda *_: math.nan, "bid nan"),
        (lambda *_: -0.5, "bid -0.5"),
        (lambda *_: None, "raised TypeError"),
        (lambda *_: sys.exit(3), "raised SystemExit"),
        (fail, "raised KeyError: 'samples'"),
        (spin, "stalled"),
    ],
)
def test_a_faulty_bid_is_named_and_sits_out(bid, complaint):
    seat, complaints = seated(0.05, bid=bid)
    assert seat.bid(REQUEST, CONTEXT) is None
    (said,) = complaints
    assert said.startswith(complaint)


def test_a_fault_in_fit_or_observe_leaves_the_bidder_in():
    seat, complaints = seated(bid=lambda *_: 3, fit=fail, observe=fail)
    seat.fit(History.of([]), TERMS, CONTEXT)
    seat.observe(Observation(REQUEST, 3, None), CONTEXT)
    assert [complaint.split()[-1] for complaint in complaints] == ["fit", "observe"]
    assert seat.bid(REQUEST, CONTEXT) == 3


@pytest.mark.parametrize("watched", [False, True])
def test_three_stalls_suspend_a_bidder_until_it_is_fitted(watched):
    bids = iter([spin, spin, spin, lambda: 4])
    seat, complaints = seated(0.05, bid=lambda *_: next(bids)())
    with seat.watched() if watched else contextlib.nullcontext():
        assert [seat.bid(REQUEST, CONTEXT) for _ in range(5)] == [None] * 5
        assert len(complaints) == 3
        assert "out until it is fitted" in complaints[-1]
        seat.fit(History.of([]), TERMS, CONTEXT)
        assert seat.bid(REQUEST, CONTEXT) == 4


def test_one_alarm_times_each_call_apart_and_is_put_back():
    seat, complaints = seated(0.25, bid=lambda *_: time.sleep(0.02) or 1)
    handler = signal.getsignal(signal.SIGALRM)
    with seat.watched():
        assert [seat.bid(REQUEST, CONTEXT) for _ in range(16)] == [1] * 16
    assert not complaints
    assert signal.getsignal(signal.SIGALRM) is handler


def test_a_late_bid_is_refused_where_no_alarm_can_ring():
    seat, complaints = seated(0.01, bid=lambda *_: time.sleep(0.03) or 1)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(seat.bid, REQUEST, CONTEXT).result() is None
    assert complaints[0].startswith("stalled")
