import itertools
import math

import pytest

from flowbid_core.errors import InputError
from topology.availability import Spells
from topology.capacity import Capacity
from topology.devices import Device, read_timetable, read_trace
from topology.placement import place
from topology.settings import Layout
from topology.trace import Trace

CLEAN = "0 8\n1.5 0\n2 2.5\n"
TRACE = Trace((0.0, 1.5, 2.0, 2.5), (8e6, 0.0, 2.5e6))  # 13.25 Mbit in each 2.5 s


def saved(folder, text, name="trace.txt"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def network_of(*devices, seed=0, **layout):
    own = {f"o{number}": device for number, device in enumerate(devices, 1)}
    return place(Layout(**layout), ("c1",), len(own), seed, devices=own)


def uplink(network, owner="o1"):
    return owner, network.hosts[owner].switch


@pytest.mark.parametrize(
    ("start", "mbit", "end"),
    [(0, 4, 0.5), (0, 12, 1.5), (1, 5, 2.4), (1.6, 1, 2.4), (0, 13.25, 2.5), (2.5, 34.5, 8.5)],
)
def test_a_transfer_follows_the_trace_through_zeros_and_repeats(start, mbit, end):
    assert TRACE.finish(start, mbit * 1e6) == pytest.approx(end)


def test_a_transfer_does_not_wait_for_the_zeros_that_end_a_trace():
    assert Trace((0.0, 1.0, 5.0), (1e6, 0.0)).finish(0, 2e6) == 6


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffseconds,Mbit/s\r\n0,8\r\n1.5,0\r\n2,2.5\r\n,\r\n",
        "# a walk\n\n0\t8\n1.5\t0  # a tunnel\n2\t2.5",
        "My phone, 3 May 2026\ntime;rate (Mbps)\n0;8\n1,5;0\n2;2,5\n",
        '"t","mbps"\n"0","8"\n"1,5","0"\n"2","2,5"\n',
        ",t,rate\n0,0,8\n1,1.5,0\n2,2,2.5\n",
        "1700000000.1   8e0\r1700000001.6   0\r1700000002.1   2.50\r",
        "0, 8\n1.5, 0\n2, 2.5\n",
    ],
)
def test_a_trace_as_people_save_it_is_the_clean_one(tmp_path, text):
    assert read_trace(saved(tmp_path, text)) == TRACE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1\n\n1 fast\n", "trace.txt, row 3: expected seconds and Mbit/s"),
        ("x 1\n1 2\n", "row 1: expected"),
        ("t,rate\nabout 0,8\n1,2\n", "row 2: expected"),
        ("0,1\n#DIV/0!,8\n", "row 2: expected"),
        ("0 1\n1e300 2\n", "row 2: a trace may last"),
        ("# time_ms mbps\n0 1\n", "row 1: the header says ms"),
        ("mbps,seconds\n1,0\n2,1\n", "row 1: the header says mbps,seconds"),
        ("0 1\n1\n", "row 2: expected"),
        ("0 1 2\n", "row 1: expected"),
        ("0,,2\n", "row 1: expected"),
        ("0 nan\n", "row 1: expected"),
        ("0 1e999\n", "row 1: expected"),
        ("0;1,500\n", "row 1: .* with no comma"),
        ("0 1\n1 -2\n", "row 2: -2 Mbit/s is outside 0 to 100,000"),
        ("0 1\n2 1\n2 3\n", "row 3: the time 2 is not after 2 of row 2"),
        ("time_ms,mbps\n0,1\n", "row 1: the header says ms"),
        ("t,rate (kbit/s)\n0,1\n", "row 1: the header says kbit"),
        ("0 0\n1 0\n", "trace.txt: the rate is zero throughout"),
        ("seconds rate\n", "trace.txt has no rows of numbers"),
    ],
)
def test_a_malformed_trace_is_refused_with_its_file_and_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_trace(saved(tmp_path, text))


def test_a_trace_replaces_the_common_bandwidth_and_stays_under_its_own(tmp_path):
    file = saved(tmp_path, CLEAN)
    devices = Device(trace=file), Device(4e6, 0.02, file), Device(math.inf), Device()
    network = network_of(*devices, access={"bandwidth": "1Mbit"})
    ups = [uplink(network, owner) for owner in network.owners]
    assert [network.rate_at(hop, 3) for hop in ups] == [8e6, 4e6, math.inf, 1e6]
    assert [network.rate_at(hop[::-1], 2.1) for hop in ups[:2]] == [2.5e6, 2.5e6]
    assert [network.neighbours[a][b].delay for a, b in ups] == [0, 0.02, 0, 0]
    assert Capacity(network).finish(ups[1], 0, 7e6) == pytest.approx(2.4)
    assert network.slowed({ups[0]: 1e6}).mean_rate(ups[0]) == pytest.approx(0.8e6)
    assert network.varies
    assert not network_of(Device(1e6)).varies


def test_owners_draw_from_a_folder_by_the_seed_and_equal_traces_are_held_once(tmp_path):
    for name, text in {"a": "0 1", "b": "0 2", "copy": "7,2", ".DS_Store": "?"}.items():
        saved(tmp_path, text, name)

    def rates(seed):
        network = network_of(*[Device(trace=tmp_path)] * 20, seed=seed)
        assert len(network.traces) == 2
        return [network.rate_at(uplink(network, owner), 0) for owner in network.owners]

    assert set(rates(0)) == {1e6, 2e6}
    assert rates(0) == rates(0) != rates(1)


def test_no_transfer_takes_longer_than_the_traces_bound():
    bound = TRACE.longest(2e6)
    assert max(TRACE.finish(t / 100, 2e6) - t / 100 for t in range(250)) <= bound < 3


def test_spells_have_the_stated_share_and_mean_length():
    spells = list(itertools.islice(Spells(0.8, 120, seed=0).of("o1"), 5000))
    online = sum(end - start for start, end in spells)
    assert (online / 5000, online / spells[-1][1]) == pytest.approx((120, 0.8), rel=0.04)
    at_first = [next(Spells(0.3, 120, seed=0).of(f"o{n}"))[0] == 0 for n in range(2000)]
    assert sum(at_first) == pytest.approx(600, rel=0.1)


def test_intervals_may_overlap_and_come_in_any_order(tmp_path):
    file = saved(tmp_path, "start,end\n50,60\n5,20\n8,10\n20,30\n")
    assert read_timetable(file).intervals == ((5, 30), (50, 60))
