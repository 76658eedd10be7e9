"""Who adds up whose update, on a network small enough to work out by hand."""

import pytest

from sdn_app import overlays
from tests.sdn_app.pipeline import network_of
from topology.routes import ShortestPaths

# s1 - s2 - s3
HOMES = {"c1": "s1", "o1": "s3", "o2": "s3", "o3": "s2", "o4": "s1"}
LINE = network_of({("s1", "s2"): (None, None), ("s2", "s3"): (None, None)}, HOMES)
DIRECT = {"o1": "c1", "o2": "c1", "o3": "c1", "o4": "c1"}


def parents(scheme, senders=LINE.owners):
    return list(scheme.parents("c1", senders, LINE, ShortestPaths(LINE)).items())


@pytest.mark.parametrize(("kind", "multicast"), [("star", False), ("multicast", True)])
def test_without_relays_the_consumer_adds_every_update(kind, multicast):
    scheme = overlays.create(kind, fan_in=1)
    assert (scheme.multicast, scheme.relayed) == (multicast, False)
    assert dict(parents(scheme)) == DIRECT


@pytest.mark.parametrize(
    ("fan_in", "expected"),
    [
        (1, [("o4", "c1"), ("o3", "o4"), ("o1", "o3"), ("o2", "o1")]),
        # o3 is one hop from both c1 and o4, and c1 is higher in the tree.
        (2, [("o4", "c1"), ("o3", "c1"), ("o1", "o3"), ("o2", "o1")]),
    ],
)
def test_a_tree_gives_each_owner_the_nearest_parent_with_room(fan_in, expected):
    scheme = overlays.create("tree", fan_in)
    assert (scheme.multicast, scheme.relayed) == (True, True)
    assert parents(scheme) == expected
    assert parents(scheme, senders=LINE.owners[::-1]) == expected
    assert parents(scheme, senders=()) == []
