"""Whatever a file or an option holds, it is read or refused in one line. Nothing else may happen.

For a long search, set FUZZ_EXAMPLES to some thousands.
"""

import contextlib
import copy
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bidding.forward.log import read_history
from flowbid.scenario import loader, yaml_text
from flowbid.scenario.model import Scenario, resolve
from flowbid.sweep import definition
from flowbid_core.errors import InputError
from tests.topology.test_files import GML, GRAPHML, YED_GML, YED_GRAPHML
from topology.placement import place
from topology.settings import Layout

fuzzed = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 60)))

SCENARIO = """seed: 1
network:
  topology: {use: cloud-edge, regions: 2, edges: 2, wan: &slow {delay: 5ms, back: {loss: 1%}}}
  consumers_at: cloud
  links: [{<<: *slow, between: [cloud, region1], jitter: 1ms}, {host: o1, up: {bandwidth: 5Mbit}}]
  cpu: {owners: [0.25, 1]}
  background: [{from: cloud, to: edge1-1, rate: [0, 2Mbit], period: 1s, count: 2}]
data: {samples: [10, 20], partition: {use: quantity, alpha: 0.5}, label_noise: [0, 0.5]}
population:
  a: {count: 3, cost: [0.1, 0.3], location: [edge1-1], behaviour: overstates_data, exaggeration: 2}
  b: {label: "Zürich", samples: 30, noise: 0.1, speed: 2}
training: {trainer: {use: fedprox, mu: 0.1}, aggregator: fedavgm, deadline: 3s}
events:
  - {round: 1, link_down: [region2, edge2-2], after: 1ms}
  - {round: 2, link_slow: [cloud, region1], bandwidth: 9Mbit}
  - {round: 2, switch_down: edge2-1}
  - {round: 3, straggle: [o1, o2], by: 2s}
  - {round: 3, crash_winners: 2}
  - {round: 4, join: o3}
  - {round: 5, restart: controller}
"""
MARKETS = (
    "market: {budget: 100, mechanism: rrafl, strategy: margin, target_quality: 0.8}",
    "market: {kind: forward, bidders: [lin, {use: paced, label: a, budget: 9}]}",
)
SWEEP = """scenario: small
set: {training.rounds: 2}
vary:
  network.overlay: [star, tree]
  size: {few: {data.owners: 4}, many: {data.owners: 8, data.path: here}, same: }
seeds: [1, 3-4]
files: [owners.csv]
show: accuracy
"""
LOG = 'utility,price,bid,owner,size\n0.25,7,9,o1,100\n,,3,"o,2",250.5\n1,0,1,o3,1e3\n'
OWNERS = "group,count,samples,cost,noise,location,strategy\na,2,9,0.25,5%,s1,margin\nb,,,,,,\n"

WORDS = (
    *("", " ", "~", "~nobody/a.py:A", "a.csv", "a.gml", "a.py", "x" * 300, "x" * 300 + ".py:A"),
    *("-1", "0", "1,5", "1.000", "5%", "1e999", "nan", "9" * 5000, "1e-320", "٣", "²", "\x1b[2J"),
    *("0ms", "1e99h", "geographic", "unlimited", "1kbit", "none", "s1", "o1", "cloud", "use"),
    *("inline", "random", "fat-tree", "shards", "dirichlet", "median", "forward", "tree", "arrays"),
)
SCALARS = st.sampled_from(
    [*WORDS, None, True, 0, 1, 2, -1, 0.5, 1e-300, 1e300, 2**62, 2**64, 10**90]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2)
    ),
    max_leaves=4,
)
PIECES = st.binary(max_size=2) | st.sampled_from(
    [
        *(bytes([byte]) for byte in b"\n\r\t\0 ,;|:\"'[]{}<>&*#!?-.=%\\"),
        *(word.encode() for word in WORDS),
        *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xc2\xa0", b"\n---\n", b"&#xD800;", b'"\\0"', b"<<: "),
    ]
)


@st.composite
def damaged(draw, *samples):
    """One of the samples, with a few stretches cut, repeated or overwritten."""
    content = draw(st.sampled_from(samples)).encode()
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 5, 30, 10_000]))
        piece = draw(PIECES | st.just(content[start:end] * 2))
        content = content[:start] + piece + content[end:]
    return content


def places_in(values, path=()):
    items = values.items() if isinstance(values, dict) else enumerate(values)
    for key, value in items:
        yield *path, key
        if isinstance(value, dict | list):
            yield from places_in(value, (*path, key))


@st.composite
def altered(draw, values):
    """These values as YAML, with another value in one place."""
    holder = values = copy.deepcopy(values)
    *path, last = draw(st.sampled_from([*places_in(values)]))
    for key in path:
        holder = holder[key]
    holder[last] = draw(SCALARS | VALUES)
    return json.dumps(values, ensure_ascii=False).encode()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def save(name, content):
        (folder / name).write_bytes(content)
        return folder / name

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fl_nodes.datasets.cache.download", refuse_to_download)
        yield save


def refuse_to_download(url, md5, into):
    raise InputError("a test downloads nothing")


@contextlib.contextmanager
def read_or_refused():
    try:
        yield
    except InputError as error:
        said = str(error)
    else:
        return
    assert 0 < len(said) < 1100
    assert "\n" not in said
    assert "\x1b" not in said


def check_scenario(saved, content, *overrides):
    """One that is taken must also be saved, and read back as itself."""
    resolved = None
    with read_or_refused():
        resolved = resolve(loader.load(str(saved("s.yaml", content)), overrides)).scenario
    if resolved:
        text = loader.dump(resolved)
        again = resolve(loader.load(str(saved("s.yaml", text.encode())))).scenario
        assert loader.dump(again) == text
        sent = Scenario.model_validate_json(resolved.model_dump_json())  # as to the sandbox
        assert loader.dump(sent) == text


@pytest.fixture(scope="module", params=MARKETS, ids=["reverse", "forward"])
def in_full(request, saved):
    path = saved("full.yaml", (SCENARIO + request.param).encode())
    return resolve(loader.load(str(path))).scenario.model_dump(mode="json")


@fuzzed
@given(data=st.data())
def test_any_value_of_a_scenario(saved, in_full, data):
    check_scenario(saved, data.draw(altered(in_full)))


@fuzzed
@given(damaged(*(SCENARIO + market for market in MARKETS)))
def test_a_damaged_scenario(saved, content):
    check_scenario(saved, content)


@fuzzed
@given(
    st.sampled_from([".".join(map(str, keys)) for keys in places_in(Scenario().model_dump())]),
    st.sampled_from(["=", ".use=", ".0=", ".=", ""]),
    st.lists(PIECES, max_size=3).map(lambda pieces: os.fsdecode(b"".join(pieces))),
)
def test_any_override(saved, key, sign, text):
    check_scenario(saved, b"", key + sign + text)


@fuzzed
@given(
    damaged(SWEEP) | altered(yaml_text.parse(SWEEP, "sweep")),
    st.lists(damaged("size=few", "data.samples=[1, 2]").map(os.fsdecode), max_size=1),
    st.none() | damaged("1,3-5").map(os.fsdecode),
)
def test_a_damaged_sweep(saved, content, vary, seeds):
    with read_or_refused():
        sweep = definition.load(str(saved("sweep.yaml", content)), (), vary, seeds)
        loader.load(sweep.scenario, next(sweep.cells()).overrides)


def in_any_dialect(text):
    return text, text.replace(",", ";").replace(".", ","), text.replace(",", "\t")


@fuzzed
@given(damaged(*in_any_dialect(LOG)))
def test_a_damaged_log(saved, content):
    with read_or_refused():
        history = read_history(saved("log.csv", content))
        assert {len(column) for column in history.features.values()} <= {len(history)}


@fuzzed
@given(damaged(*in_any_dialect(OWNERS)))
def test_a_damaged_population(saved, content):
    check_scenario(saved, b"", f"population={saved('owners.csv', content)}")


@fuzzed
@given(
    st.tuples(st.just("net.gml"), damaged(GML, YED_GML))
    | st.tuples(st.just("net.graphml"), damaged(GRAPHML, YED_GRAPHML)),
    st.sampled_from([{}, {"published_speeds": True, "core": {"delay": "geographic"}}]),
)
def test_a_damaged_topology(saved, file, layout):
    with read_or_refused():
        place(Layout(topology=str(saved(*file)), **layout), ("c1",), 3, 0)


@fuzzed
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | SCALARS,
        lambda inner: st.lists(inner) | st.dictionaries(st.text("a1.eE_-+:#\xa0\n NO"), inner),
        max_leaves=8,
    )
)
def test_what_is_dumped_reads_back(values):
    assert yaml_text.parse(yaml_text.dump(values).encode(), "dump") == values
