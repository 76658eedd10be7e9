"""The capacity-aware planner and the tree's parents, where demands are many."""

from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from flowbid_core.plugins import Context
from sdn_app.overlays.tree import Tree
from sdn_app.planners import Demand, Survey, capacity, search
from sdn_app.planners.shortest import Shortest
from tests.sdn_app.pipeline import OWNERS, networks
from topology.placement import place
from topology.routes import ShortestPaths
from topology.settings import Layout


def test_shared_searches_spread_the_load_as_well_as_a_search_for_each(monkeypatch):
    layout = Layout(topology="gabriel/100/0", core={"bandwidth": "5Mbit"})
    network = place(layout, ("c1",), 120, 0)
    survey = Survey(network, ShortestPaths(network), {})
    demands = [Demand(owner, "c1", 10**6) for owner in network.owners]

    def fullest(planner):
        routes = planner.route(demands, survey, Context(0, "", 1))
        return max(Counter(hop for route in routes for hop in pairwise(route[1:-1])).values())

    alone = fullest(capacity.CapacityAware())
    monkeypatch.setattr(search, "_SEARCHED", 1500)
    assert fullest(capacity.CapacityAware()) <= 1.1 * alone < 0.7 * fullest(Shortest())


@given(networks(), st.integers(1, 3))
def test_each_child_joins_by_the_best_offer_of_those_with_room(network, fan_in):
    paths = ShortestPaths(network)
    depths, children = {"c1": 0}, Counter()

    def offer(parent, child):
        return len(paths.route(parent, child)) + depths[parent] / 2

    for child, parent in Tree(fan_in).parents("c1", OWNERS, network, paths).items():
        free = [host for host in depths if children[host] < fan_in]
        assert parent in free
        assert offer(parent, child) == min(offer(p, o) for p in free for o in {*OWNERS} - {*depths})
        depths[child] = depths[parent] + 1
        children[parent] += 1
    assert depths.keys() == {"c1", *OWNERS}
