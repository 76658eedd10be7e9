import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdn_app import overlays
from sdn_app.metering.marginal import MarginalCost
from tests.sdn_app.pipeline import OWNERS, networks
from topology.routes import ShortestPaths


def links_added(network, paths, kind, hired, owner):
    """Count from scratch: the links down that no download takes yet, and the shortest way up."""
    route = paths.route("c1", owner)
    taken = {node for other in hired for node in paths.route("c1", other)}
    down = sum(kind == "star" or node not in taken for node in route[1:])
    parents = ("c1", *hired) if kind == "tree" else ("c1",)
    return down + min(len(paths.route(parent, owner)) - 1 for parent in parents)


@pytest.mark.parametrize("kind", ["star", "multicast", "tree"])
@given(networks(), st.lists(st.permutations(OWNERS), min_size=2, max_size=2))
def test_the_changes_add_up_to_what_counting_from_scratch_gives(kind, network, auctions):
    paths = ShortestPaths(network)
    marginal = MarginalCost(network, paths, overlays.create(kind, fan_in=2))
    known = {}
    for order in auctions:
        for count in range(len(order)):
            hired = order[:count]
            known |= marginal.marginal_bytes(hired, 10)
            for owner in order[count:]:
                assert known[owner] == 10 * links_added(network, paths, kind, hired, owner)
