import pytest
from msgspec import msgpack

from flowbid_core import units
from flowbid_core.errors import InputError
from flowbid_core.settings import validate
from topology.network import Conditions, Network
from topology.placement import place
from topology.settings import Layout

LINE = [["a", "b"], {"between": ["c", "b"], "bandwidth": "100Mbit", "back": {"delay": "3ms"}}]
STREAM = {"from": "a", "to": "c", "rate": ["20Mbit", "49Mbit"]}


def layout(**settings):
    return validate(Layout, {"topology": LINE} | settings, "network")


def network(seed=0, **settings):
    return place(layout(**settings), ("c1",), 3, seed)


def both_ways(placed, a, b=None):
    b = b or placed.hosts[a].switch
    return placed.neighbours[a][b], placed.neighbours[b][a]


@pytest.mark.parametrize("text", ["1%", "1 %", 0.01, "1e-2"])
def test_spellings_of_one_loss(text):
    assert units.format_loss(units.parse_loss(text)) == "1%"


def test_each_layer_changes_only_what_it_states():
    placed = network(
        core={"delay": "5ms", "jitter": "1ms", "there": {"loss": "2%"}},
        links=[{"between": ["b", "c"], "loss": 0.1, "there": {"bandwidth": "unlimited"}}],
    )
    assert both_ways(placed, "s1", "s2") == (
        Conditions(1e9, 0.005, 0.001, 0.02),
        Conditions(1e9, 0.005, 0.001, 0),
    )
    assert both_ways(placed, "s2", "s3") == (
        Conditions(None, 0.003, 0.001, 0.1),
        Conditions(100e6, 0.005, 0.001, 0.1),
    )


def test_a_hosts_link_goes_up_and_down():
    placed = network(
        access={"delay": "2ms", "up": {"bandwidth": "10Mbit"}},
        links={"host": "o2", "down": {"loss": "1%"}},
    )
    assert both_ways(placed, "o1") == (Conditions(10e6, 0.002), Conditions(100e6, 0.002))
    assert both_ways(placed, "o2") == (Conditions(10e6, 0.002), Conditions(100e6, 0.002, 0, 0.01))


def test_geographic_delay_is_the_great_circle_in_fibre():
    placed = network(topology="topozoo/Abilene", core={"delay": "geographic"})
    new_york_to_chicago = 1146e3
    assert placed.neighbours["s1"]["s2"].delay == pytest.approx(new_york_to_chicago / 2e8, 1e-3)
    assert placed.notes == ()


def test_a_switch_without_coordinates_lies_among_its_neighbours_across_the_date_line():
    switches = {"a": {"latitude": 0, "longitude": 171}, "c": {"latitude": 0, "longitude": -171}}
    links = [["a", "b"], ["b", "c"], ["c", "d"]]
    placed = network(topology={"links": links, "switches": switches}, core={"delay": "geographic"})
    assert [link.there.delay for link in placed.links[:3]] == [0.005004, 0.005004, 0]
    assert "2 of 4 switches have no coordinates" in placed.notes[0]


def test_owners_draw_their_cores_by_the_seed():
    placed = network(cpu={"owners": [0.2, 0.8], "consumers": 2})
    cores = {placed.hosts[owner].cpu for owner in placed.owners}
    assert len(cores) == 3
    assert all(0.2 <= cpu <= 0.8 for cpu in cores)
    assert (placed.hosts["c1"].cpu, placed.hosts["auctioneer"].cpu) == (2, None)
    assert network().hosts["o1"].cpu is None


def test_each_stream_has_two_hosts_on_links_without_conditions():
    placed = network(background=[STREAM | {"count": 2}], access={"loss": "1%"})
    assert [(s.source, s.sink, s.low, s.high) for s in placed.background] == [
        ("b1", "b2", 20e6, 49e6),
        ("b3", "b4", 20e6, 49e6),
    ]
    assert [placed.hosts[name].switch for name in ("b1", "b2")] == ["s1", "s3"]
    assert placed.hosts["b4"].ip == "10.3.0.4"
    assert both_ways(placed, "b1") == (Conditions(), Conditions())


def test_random_streams_follow_the_seed_and_move_no_other_host():
    def hosts(seed):
        return network(seed, background={"rate": "1Mbit", "count": 10}).hosts

    assert hosts(0) == hosts(0) != hosts(1)
    assert network(0).hosts.items() <= hosts(0).items()
    assert all(hosts(0)[f"b{n}"].switch != hosts(0)[f"b{n + 1}"].switch for n in range(1, 20, 2))


def test_a_heading_with_nothing_under_it():
    assert network(links=None, background=None, cpu=None) == network()


def test_settings_and_network_are_the_same_in_another_process():
    settings = layout(
        access={"up": {"bandwidth": "unlimited"}, "loss": "0.1%"},
        links=[{"host": "c1", "delay": "1ms"}, {"between": ["a", "b"], "back": {"loss": "1%"}}],
        cpu={"owners": [0.5, 1]},
        background=[STREAM],
    ).resolve()
    placed = place(settings, ("c1",), 3, 0)
    assert place(Layout.model_validate_json(settings.model_dump_json()), ("c1",), 3, 0) == placed
    assert msgpack.decode(msgpack.encode(placed), type=Network) == placed


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"core": {"loss": 1}}, "network.core.loss: 1 is not a loss below 100%"),
        ({"access": {"up": {"loss": "-1%"}}}, "network.access.up.loss: '-1%' is not a loss"),
        (
            {"core": {"delay": "4ms", "jitter": "4ms"}},
            "s2 to s3, the jitter of 4ms is above .* 3ms",
        ),
        ({"core": {"delay": "geographic"}}, "inline has no coordinates"),
        ({"topology": "gabriel/5/0", "core": {"delay": "geographic"}}, "has no coordinates"),
        ({"access": {"delay": "geographic"}}, "a host's link has no length"),
        ({"published_speeds": True}, "inline publishes none"),
        ({"links": {"between": ["a", "c"]}}, "no link joins 'a' to 'c'; its neighbours are b"),
        ({"links": {"between": "a"}}, "expected the two ends of a link"),
        ({"links": {"host": "o4"}}, "there is no host 'o4'"),
        ({"links": {"loss": "1%"}}, "name a link either as"),
        ({"links": {"host": "o1", "back": {"loss": "1%"}}}, "a host's link goes up and down"),
        ({"cpu": {"owners": 0}}, "network.cpu.owners: should be greater than or equal to 0.01"),
        ({"background": [STREAM] * 3}, r"147Mbit from s2 \(b\) to s3 \(c\), over 98% of its 100"),
        ({"background": STREAM | {"to": "a"}}, "two different switches"),
        ({"background": STREAM | {"rate": "unlimited"}}, "cannot be unlimited"),
        ({"background": STREAM | {"count": 101}}, "over the limit of 100"),
    ],
)
def test_mistakes_are_named(settings, said):
    with pytest.raises(InputError, match=said):
        network(**settings)
