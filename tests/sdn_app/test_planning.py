"""Planners and predictions, on networks small enough to check by eye."""

import pytest

from flowbid_core.errors import RunError
from flowbid_core.messages import Task
from flowbid_core.plugins import Context
from sdn_app.metering.prediction import Predictor
from sdn_app.planners import Demand, Survey
from sdn_app.planners.capacity import CapacityAware
from sdn_app.planning import Planning
from sdn_app.settings import NetworkSettings
from tests.harness import ROOT
from tests.sdn_app.pipeline import network_of
from topology.capacity import Capacity
from topology.routes import ShortestPaths

CONTEXT = Context(0, "auctioneer", 1)
OWNERS = "o1", "o2", "o3", "o4"
DIRECT, AROUND = ("s1", "s2"), ("s1", "s3", "s2")
MB = 10**6


def triangle(there, back=None, around=1e9):
    """c1 is on s1 and the owners on s2, which are joined directly and by way of s3."""
    trunks = {
        DIRECT: (there, back or there),
        ("s1", "s3"): (around,) * 2,
        ("s2", "s3"): (around,) * 2,
    }
    return network_of(trunks, {"c1": "s1", **dict.fromkeys(OWNERS, "s2")})


def plan(network, load=None, **settings):
    planning = Planning(network, NetworkSettings(**settings).resolve())
    (made,) = planning.route([planning.draft("c1", OWNERS)], MB, {}, load or {}, CONTEXT)
    return made


def downloads(made):
    return sorted(made.route("c1", owner)[1:-1] for owner in OWNERS)


def test_a_detour_is_not_taken_where_the_access_link_is_the_limit():
    assert downloads(plan(triangle(2e8), planner="capacity")) == [DIRECT] * 4


def test_each_direction_is_routed_apart():
    made = plan(triangle(1e6, back=1e9), planner="capacity")
    assert downloads(made) == [AROUND] * 4
    assert made.route("o1", "c1") == ("o1", "s2", "s1", "c1")
    assert downloads(plan(triangle(1e6), planner="shortest")) == [DIRECT] * 4


def test_unicasts_are_split_over_equal_ways_but_a_multicast_is_not():
    network = triangle(1e7, around=1e7)
    assert downloads(plan(network, planner="capacity")) == [DIRECT] * 2 + [AROUND] * 2
    assert downloads(plan(network, planner="capacity", overlay="multicast")) == [DIRECT] * 4


@pytest.mark.parametrize("overlay", ["star", "multicast"])
def test_a_loaded_link_is_avoided(overlay):
    made = plan(triangle(1e8), {DIRECT: 9.9e7}, planner="capacity", overlay=overlay)
    assert downloads(made) == [AROUND] * 4


@pytest.mark.parametrize(
    ("load", "left", "way"), [(9e6, MB, AROUND), (1e6, MB, DIRECT), (9e6, 0, DIRECT)]
)
def test_a_running_transfer_moves_only_for_a_clear_gain(load, left, way):
    network = triangle(1e7, around=1.2e7)
    demand = Demand("c1", "o1", left, route=("c1", *DIRECT, "o1"))
    survey = Survey(network, ShortestPaths(network), {DIRECT: load})
    assert CapacityAware().route([demand], survey, CONTEXT) == [("c1", *way, "o1")]


def test_the_example_planner_gives_valid_routes():
    made = plan(triangle(1e9), planner=f"{ROOT}/examples/least_delay.py:LeastDelay")
    assert downloads(made) == [DIRECT] * 4


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("[]", "gave 0 routes for 4 demands"),
        ("None", "gave None, not a list of routes"),
        ("[None] * 4", "is not a list of nodes"),
        ("[('s1', 's2')] * 4", "must begin and end with those hosts"),
        ("[('c1', 's9', d.target) for d in demands]", "has no link from c1 to s9"),
        ("[('c1', 's1', 's3', 's1', 's2', d.target) for d in demands]", "loops"),
    ],
)
def test_a_planners_mistake_is_named(tmp_path, answer, said):
    file = tmp_path / "mine.py"
    file.write_text(f"class Mine:\n def route(self, demands, survey, context): return {answer}")
    with pytest.raises(RunError, match=f"the planner Mine .*{said}"):
        plan(triangle(1e9), planner=f"{file}:Mine")


@pytest.mark.parametrize(
    ("overlay", "copies", "turns"),
    [("star", 24, 8), ("multicast", 18, 5), ("tree", 16, 3)],
)
def test_bytes_and_seconds_by_eye(overlay, copies, turns):
    """`copies` of the model cross links in all, and the busiest links carry `turns` in a row."""
    network = triangle(1e9)
    predictor = Predictor(network, Capacity(network))
    predicted = predictor.predict([plan(network, overlay=overlay)], Task("m", MB, 1, 1, 1), at=7)[
        "c1"
    ]
    assert predicted.links.total() == pytest.approx(copies * MB, rel=0.01)
    assert predicted.seconds == pytest.approx(turns * 0.0836, rel=0.05)


@pytest.mark.parametrize(("delivered", "direct"), [(0, 0), (MB // 4, 1), (2 * MB, 4)])
def test_a_moved_transfer_is_predicted_on_each_route_that_it_took(delivered, direct):
    """The four downloads send `direct` MB in all on the slow link, and the rest around it."""
    network = triangle(1e7, back=1e9)
    detours = {("c1", owner): ("c1", *AROUND, owner) for owner in OWNERS}
    moved = plan(network).along(detours, dict.fromkeys(detours, delivered))
    predicted = Predictor(network, Capacity(network)).predict(
        [moved], Task("m", MB, 1, 1, 1), at=0
    )["c1"]
    assert predicted.links[DIRECT] / MB == pytest.approx(direct, abs=0.15)
    assert predicted.links["s1", "s3"] / MB == pytest.approx(4 - direct, abs=0.15)
    assert predicted.seconds == pytest.approx(max(0.836 * direct, 0.334) + 0.334, rel=0.05)
