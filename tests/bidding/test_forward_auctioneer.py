"""The forward market's rules, with the auctioneer spoken to as hosts would."""

import random
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidding.forward import utility
from bidding.forward.auction import second_price
from bidding.forward.auctioneer import ForwardAuctioneer
from bidding.forward.events import SessionSold
from bidding.forward.messages import Delivered, Ready, Sealed
from bidding.forward.settings import ForwardSettings
from bidding.market import AuctionSetup
from flowbid_core.agents import Received, Send
from flowbid_core.events import PaymentsBooked, Refused
from flowbid_core.messages import Listing, Receipt, Result, Task

CONSUMERS, OWNERS = ("c1", "c2", "c3"), ("o1", "o2", "o3", "o4")


@pytest.mark.parametrize(
    ("bids", "cleared"),
    [
        ({"c1": 9, "c2": 20, "c3": 14}, ("c2", 14)),
        ({"c1": 2, "c2": 20}, ("c2", 5)),
        ({"c1": 5}, ("c1", 5)),
        ({"c1": 4, "c2": 3}, None),
        ({}, None),
    ],
)
def test_second_price_with_a_reserve_of_five(bids, cleared):
    assert second_price(bids, 5, random.Random(0)) == cleared


def test_a_tie_is_drawn_fairly_and_pays_the_bid():
    tie = {"c1": 7, "c2": 7, "c3": 6}
    drawn = Counter(second_price(tie, 1, random.Random(seed)) for seed in range(1000))
    assert set(drawn) == {("c1", 7), ("c2", 7)}
    assert min(drawn.values()) > 450


def play(bid, **settings):
    """Play a whole market with `bid(consumer, round, lot)`; return all the auctioneer's actions."""
    defaults = {"bidders": ["lin"] * 3, "warmup_sessions": 0, "sessions": 1}
    market = ForwardSettings(**defaults | settings)
    stages, actions = market.stages(rounds=2), []
    distances = dict.fromkeys(CONSUMERS, dict.fromkeys(OWNERS, 2))
    auctioneer = ForwardAuctioneer(market, AuctionSetup(0, 2, OWNERS, distances.get, None, None))

    def tell(senders, message):
        for sender in senders:
            actions.extend(auctioneer.receive(Received(sender, message)))

    assert all(auctioneer.enrol(Received(owner, Listing(0, 100, (1.0,)))) for owner in OWNERS)
    actions.extend(auctioneer.open())
    for stage in stages:
        tell(CONSUMERS, Ready(stage.round, Task("m", 4, 1, 1, 1)))
        for lot in range(len(OWNERS) * stage.opens_session):
            for consumer in CONSUMERS:
                tell([consumer], Sealed(stage.round, lot, bid(consumer, stage.round, lot)))
        tell(CONSUMERS, Delivered(stage.round, OWNERS))
        tell(OWNERS, Receipt(stage.round))
    assert not [action for action in actions if isinstance(action, Refused)]
    return actions


def heard_by(host, actions):
    return [action.message for action in actions if isinstance(action, Send) and action.to == host]


@pytest.mark.parametrize("lot", range(len(OWNERS)))
def test_a_lots_price_changes_no_message_to_its_losers(lot):
    def market(second):
        return play(lambda c, _, n: {"c1": 30, "c2": second if n == lot else 9, "c3": 5}[c])

    cheap, dear = market(second=10), market(second=25)
    assert heard_by("c1", cheap) != heard_by("c1", dear)
    for loser in "c2", "c3":
        assert heard_by(loser, cheap) == heard_by(loser, dear)


def test_a_loser_cannot_tell_who_won_or_whether_anyone_did():
    worlds = {"c1": 30}, {"c2": 30}, {}
    heard = [heard_by("c3", play(lambda c, *_, bids=bids: bids.get(c))) for bids in worlds]
    assert heard[0] == heard[1] == heard[2]


@given(
    st.randoms(use_true_random=False),
    st.lists(st.integers(0, 120), min_size=3, max_size=3),
    st.sampled_from(["session", "run"]),
    st.integers(1, 30),
)
def test_budgets_hold_nobody_pays_above_their_bid_and_money_balances(rng, budgets, per, reserve):
    bids = defaultdict(lambda: rng.choice([None, rng.randint(-5, 130), rng.randint(0, 40)]))
    actions = play(
        lambda *key: bids[key],
        bidders=[{"use": "lin", "budget": budget} for budget in budgets],
        budget_per=per,
        warmup_sessions=1,
        sessions=3,
        reserve=reserve,
    )
    spent, prices = Counter(), 0
    for sold in (action for action in actions if isinstance(action, SessionSold)):
        for lot, sale in enumerate(sold.sales):
            if sale.winner:
                assert reserve <= sale.price <= bids[sale.winner, sold.round, lot]
                episode = sold.session if sold.warmup or per == "session" else "run"
                spent[sale.winner, episode] += sale.price
                prices += sale.price
    assert all(total <= budgets[CONSUMERS.index(c)] for (c, _), total in spent.items())
    booked = (sum(a.payments.values()) for a in actions if isinstance(a, PaymentsBooked))
    results = (m for owner in OWNERS for m in heard_by(owner, actions) if isinstance(m, Result))
    assert prices == sum(booked) == sum(result.payment for result in results)


def test_a_runs_budget_carries_over_and_a_sessions_does_not():
    def sold(per):
        actions = play(lambda c, *_: 10 * (c != "c3"), sessions=3, budget=30, budget_per=per)
        sessions = (action.sales for action in actions if isinstance(action, SessionSold))
        return [sum(sale.price or 0 for sale in sales) for sales in sessions]

    assert min(sold("session")) > 30
    assert sum(sold("run")) <= 60
    assert sold("run")[1] > 0


def test_gain_is_over_the_fresh_model_and_never_negative():
    qualities = {frozenset(): 0.1, frozenset("a"): 0.6, frozenset("b"): 0.05}
    assert utility.gain("ab", qualities.get) == {"a": 0.5, "b": 0}


def test_shapley_values_of_the_glove_game():
    def pairs(coalition):
        return float("l" in coalition and len(coalition) > 1)

    values = utility.shapley("lrs", pairs, random.Random(0))
    assert values == pytest.approx({"l": 2 / 3, "r": 1 / 6, "s": 1 / 6})


def test_sampled_shapley_values_share_out_the_whole_and_give_a_dummy_nothing():
    def quality(coalition):
        return (len(coalition - {"a"}) / 11) ** 0.5

    values = utility.shapley("abcdefghijkl", quality, random.Random(0))
    assert (values["a"], sum(values.values())) == (0, pytest.approx(1))


@pytest.mark.parametrize(("pricing", "prices"), [("second", [9] * 4), ("first", [30, 30, 9, 9])])
def test_under_first_price_a_winner_pays_its_own_bid_while_its_budget_lasts(pricing, prices):
    actions = play(lambda c, *_: {"c1": 30, "c2": 9, "c3": 5}[c], pricing=pricing, budget=70)
    (sold,) = (action for action in actions if isinstance(action, SessionSold))
    assert [sale.price for sale in sold.sales] == prices
