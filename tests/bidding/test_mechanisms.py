import ast
import math
import random
from collections import Counter

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import bidding
from bidding import Bid, InputError, Outcome, Requirements, Tender
from bidding.mechanisms.rrafl import trust
from bidding.reverse.critical import ByMerit
from bidding.reverse.settings import MECHANISM, ReverseSettings
from tests.harness import ROOT

AUCTIONS = "score", "cheapest", "bargain", "random", "everyone"
BIDS = [
    Bid("o1", 20, 100, {"frequency": 1}),
    Bid("o2", 90, 300, {"frequency": 2}),
    Bid("o3", 40, 100, {"frequency": 4}),
    Bid("o4", 100, 200, {"frequency": 1}),
]


def make(use, **parameters):
    return MECHANISM.create({"use": use, **parameters})


def play(mechanism, bids, required, budget=math.inf, round=1, rejected=(), **wanted):
    """Return each winner's payment, when every model is perfect."""
    context = Tender(0, "auctioneer", round, budget=budget)
    requirements = Requirements(round, required, None, None, None, **wanted)
    clearing = mechanism.clear(bids, requirements, context)
    by_owner = {bid.owner: bid for bid in bids}
    outcomes = [Outcome(by_owner[o], 1.0, o not in rejected) for o in clearing.winners]
    return mechanism.settle(outcomes, context)


@pytest.mark.parametrize(
    ("payment", "paid"),
    [
        ("reward", {"o1": 100, "o2": 300}),
        ("bid", {"o1": 20, "o2": 90}),
        # Without o1, o3 would complete the 400, at 0.4 a sample. Without o2 it takes o4, at 0.5.
        ("critical", {"o1": 40, "o2": 150}),
    ],
)
def test_the_three_payment_rules(payment, paid):
    assert play(make("cheapest", payment=payment), BIDS, 400) == pytest.approx(paid)
    assert play(make("cheapest", payment=payment), BIDS, 400, rejected=["o1"])["o1"] == 0


@pytest.mark.parametrize(
    ("required", "wanted", "paid"),
    [
        # A sample costs 0.2, 0.3, 0.4 and 0.5, and the first loser sets the price.
        (400, {"owners": 1, "slots": True}, {"o1": 30}),
        (400, {"owners": 0, "slots": True}, {}),
        (100, {"owners": 3}, {"o1": 50, "o2": 150, "o3": 50}),
        (400, {"owners": 2}, {"o1": 40, "o2": 150}),
    ],
)
def test_critical_prices_when_a_schedule_counts_owners(required, wanted, paid):
    mechanism = make("cheapest", payment="critical")
    assert play(mechanism, BIDS, required, **wanted) == pytest.approx(paid)


def test_an_owner_who_cannot_be_done_without_is_paid_the_reserve():
    paid = play(make("cheapest", payment="critical", reserve=0.45), BIDS, 400)
    assert paid == pytest.approx({"o1": 40, "o2": 135})


def test_a_bid_that_the_budget_cannot_cover_is_passed_over():
    assert play(make("cheapest", payment="bid"), BIDS, 400, budget=60) == {"o1": 20, "o3": 40}


@st.composite
def markets(draw):
    """Whole prices and round sizes, so that ties are common."""
    offers = st.tuples(st.integers(0, 60), st.sampled_from([10, 20, 50]), st.integers(1, 3))
    bids = [
        Bid(f"o{number}", price, samples, {"frequency": ghz})
        for number, (price, samples, ghz) in enumerate(
            draw(st.lists(offers, min_size=1, max_size=7))
        )
    ]
    return bids, draw(st.integers(1, 200)), draw(st.just(math.inf) | st.integers(0, 200))


def best_gain_from_lying(spec, market, **wanted):
    """Each bid's price is its owner's cost. Try every owner at lies large and small."""
    bids, required, budget = market

    def utility(place, price):
        told = [*bids[:place], replace(bids[place], price=price), *bids[place + 1 :]]
        paid, truth = play(make(**spec), told, required, budget, **wanted), bids[place]
        return paid[truth.owner] - truth.price if truth.owner in paid else 0.0

    gains = []
    for place, bid in enumerate(bids):
        honest = utility(place, bid.price)
        assert honest >= -1e-9
        lies = [0, *(max(0, bid.price + step) for step in (-30, -9, -2, -0.5, 0.5, 2, 9, 30))]
        gains += (utility(place, lie) - honest for lie in lies)
    return max(gains)


TRUTHFUL = [
    *({"use": use, "payment": "critical"} for use in AUCTIONS),
    {"use": "rrafl"},
]


@pytest.mark.parametrize("spec", TRUTHFUL, ids=lambda spec: spec["use"])
@settings(max_examples=60)
@given(markets())
def test_no_misreport_of_price_pays_under_critical_prices(spec, market):
    assert best_gain_from_lying(spec, market) < 1e-9


@settings(max_examples=60)
@given(markets(), st.integers(1, 5), st.booleans())
def test_nor_does_one_when_a_schedule_counts_owners(market, owners, slots):
    spec = {"use": "score", "payment": "critical"}
    assert best_gain_from_lying(spec, market, owners=owners, slots=slots) < 1e-9


@pytest.mark.parametrize("use", ["score", "cheapest"])
def test_the_same_search_finds_a_misreport_that_pays_under_pay_as_bid(use):
    spec = {"use": use, "payment": "bid"}
    market = find(
        markets(),
        lambda market: len(market[0]) > 1 and best_gain_from_lying(spec, market) > 1,
        settings=settings(phases=[Phase.generate]),
        random=random.Random(0),
    )
    assert best_gain_from_lying(spec | {"payment": "critical"}, market) < 1e-9


@given(markets())
def test_a_critical_price_is_the_edge_between_winning_and_losing(market):
    bids, required, budget = market
    mechanism = make("score", payment="critical")
    for owner, paid in play(mechanism, bids, required, budget).items():
        for price, wins in (max(0, paid - 1e-6), True), (paid + 1e-6, False):
            told = [replace(bid, price=price) if bid.owner == owner else bid for bid in bids]
            assert (owner in play(mechanism, told, required, budget)) == wins


PAYING = [
    {"use": use, "payment": payment}
    for use in AUCTIONS
    for payment in ("reward", "bid", "critical")
]


@given(markets())
def test_no_mechanism_exceeds_its_budget(market):
    for spec in *PAYING, {"use": "fmore"}, {"use": "fmore", "psi": 0.5}, {"use": "rrafl"}:
        assert sum(play(make(**spec), *market).values()) <= market[2] + 1e-9


def test_random_selection_gives_all_a_like_chance_and_everyone_hires_all():
    wins = Counter(o for n in range(400) for o in play(make("random"), BIDS, 1, round=n))
    assert all(75 < wins[bid.owner] < 125 for bid in BIDS)
    assert len(play(make("everyone"), BIDS, 1)) == 4


@pytest.mark.parametrize(
    ("scoring", "weights", "winners"),
    [
        ("additive", {"samples": 1, "frequency": 30}, ["o2", "o3"]),  # 110, 270, 180, 130
        ("complementary", {"samples": 1, "frequency": 60}, ["o3", "o1"]),  # 40, 30, 60, -40
        ("cobb-douglas", {"samples": 1, "frequency": 2}, ["o3", "o2"]),  # 80, 1110, 1560, 100
    ],
)
def test_fmore_pays_the_k_best_scores_their_prices(scoring, weights, winners):
    paid = play(make("fmore", scoring=scoring, weights=weights, winners=2), BIDS, 1)
    assert list(paid) == winners
    assert paid == {bid.owner: bid.price for bid in BIDS if bid.owner in winners}


def test_psi_fmore_lets_the_best_bid_win_at_that_chance():
    mechanism = make("fmore", winners=1, psi=0.5)
    wins = Counter(o for n in range(600) for o in play(mechanism, BIDS, 1, round=n))
    assert wins.total() == 600
    assert wins["o2"] / 600 == pytest.approx(0.5 / (1 - 0.5**4), abs=0.06)


def test_bargain_prefers_small_lots_tires_of_a_winner_and_shuns_the_rejected():
    # For their worth, o1 asks 20/10, o3 40/10, o2 90/17.3 and o4 100/14.1.
    bargain = make("bargain", fatigue=0.6)
    winners = [o for _ in range(4) for o in play(bargain, BIDS, 1, rejected=["o3"])]
    assert winners == ["o1", "o1", "o3", "o1"]
    assert list(play(bargain, BIDS, 1000)) == ["o2", "o1", "o4", "o3"]


def test_rrafl_pays_the_first_losers_unit_price_and_remembers_a_rejection():
    rrafl = make("rrafl", recency=0.5)
    assert play(rrafl, BIDS, 1, budget=200, rejected=["o3"]) == {"o1": 90, "o3": 90}
    assert (trust(1, 0), trust(0, 1)) == pytest.approx((0.9959, 0), abs=1e-4)
    # o3's reputation is now a half, so it is paid for a half.
    assert play(rrafl, BIDS, 1, budget=200) == pytest.approx({"o1": 89.8, "o3": 45}, abs=0.1)


@pytest.mark.parametrize(
    ("market", "said"),
    [
        ({"mechanism": {"payment": "critical"}}, "score: critical prices are not truthful"),
        ({"mechanism": "random"}, "random: it ranks no bids"),
        ({"mechanism": "everyone"}, "everyone: it ranks no bids"),
        ({"mechanism": {"use": "fmore", "psi": 0.5}}, "so psi 1"),
        ({"mechanism": "rrafl", "budget": 9}, "not truthful under market.network_weight"),
        ({"mechanism": "rrafl"}, "set market.budget"),
    ],
)
def test_a_market_that_a_mechanism_cannot_serve_is_refused_before_the_run(market, said):
    with pytest.raises(InputError, match=said):
        ReverseSettings(network_weight=1, **market).resolve(100)


def test_a_bid_that_is_passed_over_does_not_count_as_a_route_already_paid_for():
    seen, free = [], {bid.owner: 0 for bid in BIDS}
    context = Tender(0, "", 1, surcharges=lambda hired: seen.append([*hired]) or free)
    ranked = context.best_first(BIDS, lambda bid: -bid.price, lambda bid: bid.owner != "o1")
    assert [bid.owner for bid in ranked] == ["o3", "o2", "o4"]
    assert seen == [[], ["o3"], ["o3", "o2"], ["o3", "o2", "o4"]]


def test_the_published_mechanisms_use_the_public_interface_alone():
    for file in (ROOT / "bidding/mechanisms").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("bidding", "fl")):
                assert node.module == "bidding"
                assert {alias.name for alias in node.names} <= set(bidding.__all__)


def test_a_bid_is_charged_only_once_it_leads_and_again_when_its_surcharge_changes():
    changes = {"": {"o1": 30, "o2": 0, "o3": 5, "o4": 50}, "o3": {"o4": 0, "o1": 1}}
    context = Tender(0, "", 1, surcharges=lambda hired: changes.get("".join(hired), {}))
    prices = []

    def score(bid):
        prices.append(bid.price)
        return -bid.price

    score.falls_with_price = True
    ranked = context.best_first(BIDS, score)
    assert [next(ranked).owner for _ in range(2)] == ["o3", "o1"]
    assert prices == [20, 90, 40, 100, 50, 45, 21]


@pytest.mark.parametrize("by_merit", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_surcharged_bids_come_as_if_all_were_scored_after_each_hire(seed, by_merit):
    rng = random.Random(seed)
    bids = [Bid(f"o{n}", rng.randrange(6), rng.randint(1, 2)) for n in range(30)]  # with many ties
    changes = [{bid.owner: rng.randrange(4) for bid in bids}]
    changes += ({bid.owner: rng.randrange(4) for bid in rng.sample(bids, 5)} for _ in bids)
    barred, left, extras, expected = rng.sample(bids, 4), [*bids], {}, []
    while left:
        extras |= changes[len(expected)]
        left.remove(best := min(left, key=lambda b: (b.price + extras[b.owner]) / b.samples))
        expected += [best] * (best not in barred)
    context = Tender(0, "", 1, surcharges=lambda hired: changes[len(hired)])
    merits = ByMerit({bid.owner: bidding.Merit(units=bid.samples) for bid in bids})
    score = merits if by_merit else lambda b: -b.price / b.samples
    ranked = context.best_first(bids, score, lambda b: b not in barred)
    assert list(ranked) == expected


def test_a_score_that_rises_with_the_price_is_ordered_by_its_surcharged_price():
    bids = [Bid("o1", 10, 1), Bid("o2", 8, 1), Bid("o3", 9, 1)]
    context = Tender(0, "a", 1, surcharges=lambda hired: {"o1": 0, "o2": 5, "o3": 0})
    ranked = context.best_first(bids, lambda bid: bid.price)
    assert [bid.owner for bid in ranked] == ["o2", "o1", "o3"]
