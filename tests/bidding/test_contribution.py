import math

import pytest
from msgspec.structs import replace

from bidding import InputError, Tender
from bidding.reverse.settings import ReverseSettings
from tests.bidding.devices import Market


def contribution(owners, **parameters):
    return Market({"use": "contribution", **parameters}, **owners)


def in_order(market):
    """Hire one at a time, with the pace of the quickest owner of all."""
    order = []
    for _ in market.bids:
        order += market.clear().winners
        market.bids[order[-1]] = replace(market.bids[order[-1]], price=1e9)
    return order


OFFERS = {
    "plain": {"samples": 100, "seconds": 2, "price": 4},
    "quick": {"samples": 100, "seconds": 1, "price": 25},
    "cheap": {"samples": 100, "seconds": 3, "price": 1},
    "large": {"samples": 300, "seconds": 3, "price": 16},
}


@pytest.mark.parametrize(
    ("parameters", "order"),
    [
        ({"haste": 2}, "quick plain cheap large"),  # 13.9 (at 1.2 s), 12.5, 11.1 and 8.3
        ({"haste": 1, "thrift": 1}, "cheap plain large quick"),  # 33.3, 12.5, 6.25 and 4
        ({"haste": 0}, "cheap large plain quick"),  # 100, 75, 50 and 20
    ],
)
def test_samples_are_weighed_against_time_and_price(parameters, order):
    market = contribution(OFFERS, **parameters)
    assert in_order(market) == order.split()


def test_speed_beyond_the_pace_of_the_quickest_group_is_worth_nothing():
    # Two owners take at least 2 s. At 2.4 s each, plain scores 1.51 and quick 0.60; cheap has 1.23.
    assert contribution(OFFERS).clear(owners=1).winners == ["quick"]
    assert contribution(OFFERS).clear(owners=2).winners == ["plain", "cheap"]


def test_it_hires_until_the_samples_are_held_and_passes_over_what_it_cannot_pay():
    assert contribution(OFFERS).clear(owners=0, samples=150).winners == ["plain", "cheap"]
    assert contribution(OFFERS).clear(owners=4, budget=20).winners == ["cheap", "large"]
    assert contribution({}).clear().winners == []


def test_a_free_bid_comes_first_and_a_dead_link_last():
    market = contribution(
        {"dead": {"seconds": math.inf, "price": 0}, "a": {}, "free": {"price": 0}}
    )
    assert market.clear(owners=2).winners == ["free", "a"]
    assert len(market.clear(owners=3).winners) == 3


@pytest.mark.parametrize(("price", "second"), [(540, "dogs"), (550, "more cats")])
def test_an_owner_whose_classes_complete_the_others_is_worth_a_higher_price(price, second):
    # Cats and dogs differ by 4 * 0.5 in what they add to the squared skew, and e^(2 * 2) is 54.6.
    market = contribution(
        {
            "cats": {"mix": (1, 0)},
            "more cats": {"mix": (1, 0)},
            "dogs": {"mix": (0, 1), "price": price},
            "more dogs": {"mix": (0, 1), "price": price},
        },
        thrift=1,
    )
    assert market.clear(owners=2).winners == ["cats", second]


def test_owners_still_at_work_count_in_the_mix():
    mixes = {"cats": (1, 0), "more cats": (1, 0), "dogs": (0, 1), "more dogs": (0, 1)}
    market = contribution({name: {"mix": mix} for name, mix in mixes.items()})
    assert market.clear().winners == ["cats"]
    assert market.clear(working=("cats",)).winners == ["dogs"]


def test_worth_falls_with_use_and_faster_with_failure():
    market = contribution({name: {} for name in "abcd"})
    assert market.settle(1, "ab", rejected="b", late="c") == {"a": 10, "b": 0, "c": 0}
    market.settle(2, "a")
    market.settle(3, "a")
    assert [market.mechanism.worth.of(bid) for bid in market.bids.values()] == [40, 50, 50, 100]
    assert market.clear(owners=4).winners == ["d", "b", "c", "a"]


def test_another_estimate_of_worth_can_take_its_place():
    class Smallest:
        def of(self, bid):
            return -1 if bid.samples > 100 else 1

    market = contribution(OFFERS, haste=0, thrift=0)
    market.mechanism.worth = Smallest()
    assert market.clear(owners=4).winners[-1] == "large"


def test_it_asks_for_classes_only_if_it_uses_them():
    context = Tender(0, "auctioneer", 1)
    assert contribution({}).mechanism.announce(context) == {"report_labels": 1}
    blind = contribution({"a": {"mix": ()}, "b": {"mix": (), "price": 1}}, balance=0)
    assert blind.mechanism.announce(context) == {}
    assert blind.clear().winners == ["b"]


@pytest.mark.parametrize(
    ("market", "cause"),
    [
        ({"mechanism": {"use": "contribution", "payment": "critical"}}, "payment"),
        ({"mechanism": "contribution", "network_weight": 1}, "network_weight"),
        ({"mechanism": "oort", "network_weight": 1}, "network_weight"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(market, cause):
    with pytest.raises(InputError, match=cause):
        ReverseSettings(**market).resolve(1000)
