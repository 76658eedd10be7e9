from collections import Counter

import pytest

from flowbid_core.errors import InputError
from topology import catalog
from topology.placement import place
from topology.settings import Layout


def network(owners=24, seed=0, consumers=("c1",), **settings):
    return place(Layout(**settings), consumers, owners, seed)


@pytest.mark.parametrize(
    ("name", "switches", "links"), [("topozoo/Abilene", 11, 14), ("SNDlib/geant", 22, 36)]
)
def test_published_sizes(name, switches, links):
    graph = catalog.load(name)
    assert (len(graph.switches), len(graph.links)) == (switches, links)


def test_owners_are_spread_evenly_and_by_the_seed():
    placed = network()
    assert set(Counter(placed.hosts[owner].switch for owner in placed.owners).values()) == {2, 3}
    assert placed == network()
    assert placed != network(seed=1)


def test_consumers_take_the_given_places_in_turn_or_a_switch_each():
    def consumer_switches(**settings):
        placed = network(consumers=("c1", "c2", "c3"), **settings)
        return [placed.hosts[consumer].switch for consumer in placed.consumers]

    assert consumer_switches(consumers_at=["s2", "s9"]) == ["s2", "s9", "s2"]
    assert len(set(consumer_switches())) == 3


def test_addresses_are_distinct():
    hosts = network(owners=1000).hosts.values()
    assert len({host.ip for host in hosts}) == len({host.mac for host in hosts}) == 1002


@pytest.mark.parametrize("where", ["New York", "new  york ", "s1", ["New York"]])
def test_a_place_is_a_label_or_a_name(where):
    assert network(consumers_at=where).hosts["c1"].switch == "s1"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"topology": "Abilen"}, "did you mean Abilene"),
        ({"topology": "../../setup"}, "nothing is called"),
        ({"consumers_at": "New Yrok"}, "did you mean New York"),
        ({"consumers_at": ["s1", "s2"]}, "2 places are more than"),
        ({"topology": "topozoo/Arpanet19723", "auctioneer_at": "AMES"}, r"labels s\d+ and s\d+"),
    ],
)
def test_mistakes_are_named(settings, said):
    with pytest.raises(InputError, match=said):
        network(**settings)


def test_owners_go_where_they_are_told():
    settings = Layout(owners_at=["Denver", "Houston"])
    placed = place(settings, ("c1",), 5, 0, owner_places={"o2": "New York"})
    assert placed.hosts["o2"].switch == "s1"
    consumer_switches = Counter(placed.hosts[owner].switch for owner in placed.owners)
    assert consumer_switches == {"s1": 1, "s7": 2, "s9": 2}
    with pytest.raises(InputError, match=r"the place of o1: .* has no place 'Paris'"):
        place(settings, ("c1",), 5, 0, owner_places={"o1": "Paris"})
