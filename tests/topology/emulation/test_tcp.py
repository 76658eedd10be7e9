import pytest

from topology.emulation.tcp import Tuning
from topology.placement import place
from topology.settings import Layout

BUSY = {"background": [{"rate": "1Mbit"}]}
UNLIMITED = {"bandwidth": "unlimited"}


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ({}, " initcwnd 124 initrwnd 124"),  # 15 ms of the slowest link
        ({"core": UNLIMITED, "access": UNLIMITED}, " initcwnd 1000 initrwnd 1000"),
        ({"core": {"bandwidth": "2Mbit"}}, ""),
        ({"core": {"delay": "1ms"}}, ""),
        ({"core": {"loss": "1%"}}, " rto_min 50ms"),
        (BUSY, " cwnd lock 124"),  # 15 ms of the access link's 100 Mbit/s
        (BUSY | {"core": {"bandwidth": "20Mbit"}}, " cwnd lock 25"),
        (BUSY | {"core": {"bandwidth": "20Mbit", "delay": "10ms"}}, " cwnd lock 91"),
        (BUSY | {"core": {"bandwidth": "2Mbit"}}, " cwnd lock 10"),
        (BUSY | {"core": UNLIMITED, "access": UNLIMITED}, ""),
    ],
)
def test_tcp_is_changed_only_where_the_network_calls_for_it(layout, options):
    settings = Layout(topology=[["a", "b"]], consumers_at="a", owners_at="b", **layout)
    network = place(settings.resolve(), ("c1",), 1, 0)
    assert Tuning(network).route_options("c1") == f"congctl cubic{options}"


def test_tcp_is_impatient_where_links_may_fail():
    network = place(Layout(topology=[["a", "b"]]).resolve(), ("c1",), 1, 0)
    tuning = Tuning(network, links_may_fail=True)
    assert (tuning.route_options("c1"), tuning.connect_retry) == ("congctl cubic rto_min 50ms", 0.1)
    assert Tuning(network).connect_retry is None
