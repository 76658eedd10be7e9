import pytest

from flowbid.scenario import inputs, loader
from flowbid.sweep import definition
from flowbid.sweep.estimates import estimate
from flowbid_core.errors import InputError

FLEETS = """
scenario: small
set: {training.rounds: 6, data.owners: 5}
vary:
  training.epochs: [1, 2]
  fleet:
    few:
    many: {data.owners: 24, data.samples: 250}
seeds: [1, 7-8]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, **flags):
        (file := tmp_path / "sweep.yaml").write_bytes(text.encode())
        return definition.load(str(file), overrides, **flags)

    return load


def scenarios(sweep):
    return [loader.load(sweep.scenario, cell.overrides) for cell in sweep.cells()]


@pytest.mark.parametrize("text", [FLEETS, "\ufeff" + FLEETS.replace("\n", "\r\n")])
def test_every_combination_is_played_with_every_seed(load, text):
    found = [(s.seed, s.training.epochs, s.data.owners) for s in scenarios(load(text))]
    assert found == [(s, e, owners) for s in (1, 7, 8) for e in (1, 2) for owners in (5, 24)]


def test_flags_replace_values_pick_labels_and_add_axes(load):
    vary = "training.epochs=3", "fleet=[many]", "data.label_noise=[0, [0, 0.5]]"
    sweep = load(FLEETS, "training.rounds=2", vary=vary, seeds="4")
    assert [list(cell.labels.values()) for cell in sweep.cells()] == [
        [3, "many", 0],
        [3, "many", "[0, 0.5]"],
    ]
    last = scenarios(sweep)[-1]
    assert (last.seed, last.training.rounds, last.data.label_noise) == (4, 2, (0, 0.5))


def test_a_section_does_not_wipe_out_its_keys_unless_a_flag_replaces_it(load):
    text = "set: {training.rounds: 6}\nvary: {training: [{epochs: 3}]}"
    (scenario,) = scenarios(load(text))
    assert (scenario.training.rounds, scenario.training.epochs) == (6, 3)
    (scenario,) = scenarios(load("set: {training.rounds: 6}", "training={rounds: 2}"))
    assert scenario.training.rounds == 2


def test_paths_start_at_the_sweep_file(load, tmp_path):
    (tmp_path / "base.yaml").write_text("seed: 9")
    sweep = load("scenario: base.yaml\nset: {data.path: d}\nvary: {market.strategy: [a.py:A]}")
    assert [cell.labels for cell in sweep.cells()] == [{"market.strategy": "a.py:A"}]
    (scenario,) = scenarios(sweep)
    assert (scenario.seed, scenario.data.path) == (9, tmp_path / "d")
    assert scenario.market.strategy == {"use": f"{tmp_path}/a.py:A"}


@pytest.mark.parametrize(
    ("text", "overrides", "flags", "message"),
    [
        ("vary: {a.b: []}", (), {}, "a.b needs a list"),
        ("vary: {a.b: [1, 1.0]}", (), {}, "has 1.0 twice"),
        ("vary: {data: {owners: [1, 2]}}", (), {}, r"write `data.owners: \[a, b\]`"),
        ("vary: {a.b: [1], c: {x: {a.b: 2}}}", (), {}, "a.b and c both set a.b"),
        ("vary: {seed: [1, 2]}", (), {}, "give seeds instead"),
        ("vary: {bidder: {x: {}}}", (), {}, "bidder is a column"),
        ("vary: {data.samples: [500, 1.000]}", (), {}, "1.000 may be 1 or 1000"),
        ("seeds: 1,000", (), {}, "seeds: expected whole numbers"),
        ("vary: {a: &a [*a]}", (), {}, "names no value"),
        ("vary: {}\nseed: 1", (), {}, "did you mean seeds"),
        ("seeds: 3-1", (), {}, "low to high"),
        ("seeds: [1, 1-2]", (), {}, "given twice"),
        ("seeds: 1.5", (), {}, "whole numbers"),
        ("seeds: 0-10000", (), {}, "limit of 10,000"),
        ("seeds: 1-6000\nvary: {a: [1, 2]}", (), {}, "12,000 runs"),
        (FLEETS, ["training.epochs=1"], {}, "use --vary training.epochs"),
        (FLEETS, ["seed=1"], {}, "use --seeds"),
        (FLEETS, (), {"vary": ["fleet=[mayn]"]}, "did you mean many"),
        (FLEETS, (), {"vary": ["a=1", "a=2"]}, "given twice"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause(load, text, overrides, flags, message):
    with pytest.raises(InputError, match=message):
        list(load(text, *overrides, **flags).cells())


@pytest.mark.parametrize("name", definition.BUILT_IN)
def test_the_built_in_sweeps_hold_scenarios(name):
    sweep = definition.load(name, seeds="3")
    assert {scenario.seed for scenario in scenarios(sweep)} == {3}


def test_a_plug_in_takes_along_the_neighbours_that_it_imports(tmp_path):
    files = {
        "mine.py": "import json, helper\ndef later():\n    from kit import tool",
        "helper.py": "import mine",
        "kit/__init__.py": "",
        "kit/tool.py": "from .part import thing",
        "kit/part.py": "",
        "net.gml": "",
        "unrelated.py": "",
    }
    (tmp_path / "kit").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = inputs.find({"a": [{"use": f"{tmp_path}/mine.py:A"}], "b": f"{tmp_path}/net.gml"}, ())
    assert found.keys() == {str(tmp_path / name) for name in files if name != "unrelated.py"}
    (tmp_path / "helper.py").write_text("import importlib\nimportlib.import_module(input())")
    assert str(tmp_path / "unrelated.py") in inputs.find(f"{tmp_path}/mine.py:A", ())


def test_intervals_are_students():
    # t(0.975, 4) = 2.7764 in any table, and the standard error is √(2.5 / 5).
    assert estimate([1, 2, 3, 4, 5]) == pytest.approx((5, 3, 1.58114, 1.03676, 4.96324), abs=1e-5)
    assert estimate([0.1] * 3) == (3, 0.1, 0, 0.1, 0.1)
    assert estimate([7]) == (1, 7, None, None, None)
