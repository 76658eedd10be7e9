import itertools

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.sdn_app.pipeline import networks
from topology import routes
from topology.placement import place
from topology.settings import Layout


def without(*ends):
    """New York, where c1 is, has links to s2 and s3 alone."""
    streams = [
        {"from": "s1", "to": "s4", "rate": "1Mbit"},
        {"from": "s4", "to": "s5", "rate": "1Mbit"},
    ]
    layout = Layout(consumers_at="s1", background=streams)
    network = place(layout, ("c1",), 3, 0, {"o1": "s1", "o2": "s1", "o3": "s4"})
    return replace(network, links=tuple(k for k in network.links if {k.a, k.b} not in ends))


def test_what_cannot_be_reached_is_left_out():
    network = without({"s1", "s2"}, {"s1", "s3"}, {"o2", "s1"})
    assert routes.routes_from(network, "c1").keys() == {"o1", "b1"}
    assert routes.routes_from(network, "o2") == {}
    assert routes.ShortestPaths(network).distances("c1", network.owners) == {"o1": 2}
    assert routes.background_routes(network) == {"b3": ("b3", "s4", "s5", "b4")}
    assert routes.background_by_hop(network).keys() == {("b3", "s4"), ("s4", "s5"), ("s5", "b4")}


def test_a_path_is_empty_where_there_is_none():
    paths = routes.ShortestPaths(without({"s1", "s2"}, {"s1", "s3"}, {"o2", "s1"}))
    assert [paths.connected("c1", owner) for owner in ("o1", "o2", "o3")] == [True, False, False]
    assert paths.route("c1", "o2") == paths.route("c1", "o3") == ()
    assert paths.hops("s1", "s4") > max(paths.hops("s4", f"s{n}") for n in range(2, 12))


@given(networks(), st.randoms(use_true_random=True))
def test_paths_are_those_of_networkx_in_whatever_order_they_are_asked_for(network, rng):
    graph = nx.Graph([(k.a, k.b) for k in network.links if k.a in network.switches])
    graph.add_nodes_from(network.switches)
    paths, pairs = routes.ShortestPaths(network), list(itertools.product(graph, repeat=2))
    for a, b in rng.sample(pairs, len(pairs)):
        assert paths.between(a, b) == nx.single_source_shortest_path(graph, a)[b]
        assert paths.hops(a, b) == len(paths.between(a, b)) - 1
