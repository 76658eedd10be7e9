import itertools

import pytest

from bidding import Bid, Clearing, Outcome, Requirements, Result, ScoreAuction
from bidding.market import AuctionSetup, Connect, Missed
from bidding.reverse.auctioneer import ReverseAuctioneer
from bidding.reverse.messages import Answer, Outcomes, Winners
from bidding.reverse.settings import ReverseSettings
from flowbid_core.agents import Received, Send
from flowbid_core.errors import RunError
from flowbid_core.events import PaymentsBooked, Refused
from flowbid_core.messages import Task

BIDS = {"o1": Bid("o1", 5, 10), "o2": Bid("o2", 5, 10), "o3": Bid("o3", 1, 10)}
OUTCOMES = Outcomes(1, (Outcome(BIDS["o3"], 1.0, True), Outcome(BIDS["o1"], 0.1, False)))


def marginal(hired, model_bytes):
    """o1 and o2 share a long way, which the first of them to be hired pays for."""
    far = 0 if {"o1", "o2"} & set(hired) else 10**6
    return {"o1": far, "o2": far, "o3": 2 * 10**6}


def called(mechanism=None, **market):
    """Return a way to speak to an auctioneer that has just called for bids."""
    setup = AuctionSetup(0, 1, list(BIDS), None, marginal, None)
    auctioneer = ReverseAuctioneer(ReverseSettings(**market).resolve(30), setup)
    auctioneer._mechanism = mechanism or ScoreAuction()

    def tell(sender, message):
        return list(auctioneer.receive(Received(sender, message)))

    calls = tell("c1", Requirements(1, 20, None, 1.0, Task("mlp", 4, 1, 1, 0.1)))
    assert [send.to for send in calls] == list(BIDS)
    return tell


def bid(tell, order=BIDS):
    return [action for owner in order for action in tell(owner, Answer(1, BIDS[owner]))]


@pytest.mark.parametrize("order", list(itertools.permutations(BIDS)))
def test_the_overlay_comes_before_the_winners_are_told_whatever_the_order_of_bids(order):
    _, connect, send = bid(called(), order)
    assert connect == Connect(1, connect.task, {"c1": ("o3", "o1")})
    assert connect.task.model_bytes == 4
    assert send == Send("c1", Winners(1, (BIDS["o3"], BIDS["o1"])))


@pytest.mark.parametrize(
    ("sender", "message"),
    [
        ("o1", Answer(1, Bid("o2", 0, 10))),
        ("o2", Answer(2, Bid("o2", 0, 10))),
        ("c1", Answer(1, Bid("c1", 0, 10))),
        ("o1", OUTCOMES),
    ],
)
def test_a_forged_or_stray_message_is_refused_and_changes_nothing(sender, message):
    tell = called()
    (refusal,) = tell(sender, message)
    assert isinstance(refusal, Refused)
    assert bid(tell) == bid(called())


def test_an_owner_bids_once():
    tell = called()
    tell("o2", Answer(1, BIDS["o2"]))
    assert isinstance(tell("o2", Answer(1, Bid("o2", 0, 10)))[0], Refused)
    assert bid(tell, ["o1", "o3"]) == bid(called())


def test_payments_are_booked_once_and_each_owner_learns_only_its_own():
    tell = called()
    bid(tell)
    assert tell("c1", OUTCOMES) == [
        PaymentsBooked(1, "c1", {"o3": 10.0, "o1": 0.0}),
        Send("o1", Result(1, won=True, accepted=False, payment=0.0)),
        Send("o2", Result(1, won=False, accepted=False, payment=0.0)),
        Send("o3", Result(1, won=True, accepted=True, payment=10.0)),
        Missed([]),
    ]
    assert [type(action) for action in tell("c1", OUTCOMES)] == [Refused]


@pytest.mark.parametrize(
    ("method", "answer", "said"),
    [
        ("clear", Clearing(["o9"]), "chose 'o9', who made no bid"),
        ("clear", Clearing(["o1", "o1"]), "chose an owner twice"),
        ("clear", Clearing(["o1"], {"o1": float("nan")}), "gave nan as the score for o1"),
        ("clear", ["o1"], "returned list from clear, not a Clearing"),
        ("settle", None, "returned NoneType from settle, not a Mapping"),
        ("settle", {"o2": 1}, "paid 'o2', who did not win"),
        ("settle", {"o1": -1}, "made a negative payment"),
    ],
)
def test_a_mechanisms_mistake_is_named(method, answer, said):
    def play():
        bid(tell := called(type("Mine", (ScoreAuction,), {method: lambda *_: answer})()))
        tell("c1", OUTCOMES)

    with pytest.raises(RunError, match=f"the mechanism Mine {said} in round 1"):
        play()


@pytest.mark.parametrize(("weight", "winners"), [(1, ("o3", "o1")), (5, ("o1", "o2"))])
def test_each_bid_is_charged_the_bytes_that_it_adds_to_those_hired_before_it(weight, winners):
    assert bid(called(network_weight=weight))[0].winners == winners


def test_a_mechanism_cannot_silently_ignore_the_network_weight():
    class Blind(ScoreAuction):
        def clear(self, bids, requirements, context):
            return Clearing(["o1"])

    with pytest.raises(RunError, match=r"Blind ignored market\.network_weight"):
        bid(called(Blind(), network_weight=1))


def test_a_mechanism_that_would_exceed_the_budget_fails_the_run():
    class Lavish(ScoreAuction):
        def settle(self, outcomes, context):
            return {"o3": 25.01}

    bid(tell := called(Lavish(), budget=25))
    with pytest.raises(RunError, match=r"would pay 25\.01, with 25\.00 left of market\.budget"):
        tell("c1", OUTCOMES)


@pytest.mark.parametrize(("per", "left"), [("round", 0.3), ("run", 0)])
def test_not_even_rounding_exceeds_a_budget(per, left):
    purse = ReverseSettings(budget=0.3, budget_per=per).new_budget()
    assert purse.covers(payments := {"o1": 0.1, "o2": 0.2})
    assert sum(purse.pay(payments).values()) <= 0.3 < sum(payments.values())
    assert purse.left == pytest.approx(left)
