import re

import pytest

from fl_nodes.population import roster
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError
from tests.harness import ROOT

CLEAN = """group,count,samples,cost,location,behaviour
lab,1,900,0.25,New York,
cheat,2,,0.1,,free_rider
"""


def experiment(*overrides, scenario="demo"):
    return resolve(loader.load(str(scenario), overrides))


def from_csv(tmp_path, text, encoding="utf-8"):
    (tmp_path / "owners.csv").write_bytes(text.encode(encoding))
    (tmp_path / "s.yaml").write_text("population: owners.csv")
    return experiment(scenario=tmp_path / "s.yaml")


def test_owners_are_numbered_through_the_groups_and_placed_in_turn():
    run = experiment(
        "population={a: {count: 3, samples: [10, 20], location: [Denver, Seattle]}, "
        "none: {count: 0}, b: {noise: 0.5, behaviour: flips_labels}}"
    )
    members, network = roster.enrol(run.scenario.population, 4, seed=0), run.network
    assert [member.group.label for member in members.values()] == ["a", "a", "a", "b"]
    labels = [network.switches[network.hosts[owner].switch].label for owner in network.owners]
    assert labels[:3] == ["Denver", "Seattle", "Denver"]
    *small, last = roster.holdings(members).values()
    assert all(10 <= holding.samples <= 20 for holding in small)
    assert (last.samples, last.label_noise, last.flipped) == (None, 0.5, True)
    assert run.scenario.market.required_samples == -(-(sum(h.samples for h in small) + 500) // 3)


def test_a_groups_own_speed_takes_the_place_of_renting():
    run = experiment("population={own: {speed: 3, cost: 0}, rents: {}}", "market.costs.spending=9")
    members = roster.enrol(run.scenario.population, 2, seed=0).values()
    own, rents = (member.costs(run.scenario.market.costs) for member in members)
    assert (own.spending, own.frequency_ghz, own.per_sample) == (None, (3, 3), (0, 0))
    assert rents == run.scenario.market.costs


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",notes\n").replace("New York", "New\xa0York"),
        CLEAN.replace(",", ";") + ";;;;;\n",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("900", "9e2").replace("lab", "lab\0"),
        CLEAN.replace(",", "\t").replace("900", "900.0"),
        CLEAN.replace("group", "Name").replace("behaviour", " Behavior").replace("e_r", "e R"),
    ],
)
def test_a_csv_file_as_people_save_it(tmp_path, text):
    assert from_csv(tmp_path, text) == from_csv(tmp_path, CLEAN)


def test_a_saved_scenario_no_longer_needs_its_csv_file(tmp_path):
    run = from_csv(tmp_path, CLEAN)
    lab, cheat = run.scenario.population.values()
    assert (lab.label, lab.samples, lab.cost, cheat.count) == ("lab", (900, 900), (0.25, 0.25), 2)
    (tmp_path / "owners.csv").unlink()
    (tmp_path / "s.yaml").write_text(loader.dump(run.scenario))
    assert experiment(scenario=tmp_path / "s.yaml") == run


def test_a_strategy_in_a_csv_file_lies_beside_it(tmp_path):
    (tmp_path / "mine.py").write_text((ROOT / "examples/once_bitten.py").read_text())
    (row,) = from_csv(tmp_path, "strategy\nmine.py:OnceBitten").scenario.population.values()
    assert row.strategy == {"use": f"{tmp_path}/mine.py:OnceBitten", "greed": 0.5}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("cost\n", "has no rows"),
        pytest.param("cost\n" + "1\n" * 60_100, "limit of 60,000 rows", id="long"),
        ("cost,sped\n1,1", "unknown column 'sped'; did you mean speed?"),
        ("group,samples\na,5\nTotal,5", "row 3: 'Total' looks like a summary"),
        ("name,group\na,b", "two columns give the label"),
        ("cost;speed\n1;1\n1,250;1", "row 3: cost: '1,250' is ambiguous"),
        ("samples\n1.000", "row 2: samples: 1.000 may be 1 or 1000"),
        ("noise\n20", "row 2: noise: should be less than or equal to 1"),
        ("speed,spending\n1,1", "row 2: spending buys a speed"),
        ("strategy\ntruthfull", "row 2.strategy: nothing is called 'truthfull'"),
        ("location\nAtlantis", "no place 'Atlantis'"),
    ],
)
def test_a_mistake_in_a_csv_file_is_named(tmp_path, text, said):
    with pytest.raises(InputError, match=re.escape(said)):
        from_csv(tmp_path, text)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ("population=[1]", "population: should be a CSV file, or groups"),
        ("population=none.csv", "there is no file none.csv"),
        ("population={}", "it has 0 owners"),
        ("population.a.cont=1", "population.a.cont: unknown key; did you mean count?"),
        ("population.a.exaggeration=2", "population.a: exaggeration does not apply"),
        ("population.a.count=2 data.owners=3", "data.owners: 3 is not the population's 2"),
        ("population.a.samples=60000", "more than the 60,000"),
        ("population.a.strategy=margin market.kind=forward", "no strategy applies"),
        ("population.a.behaviour=overstates_quality market.kind=forward", "no quality to"),
    ],
)
def test_a_mistake_in_a_population_is_named(changes, said):
    with pytest.raises(InputError, match=re.escape(said)):
        experiment(*changes.split())


@pytest.mark.parametrize(
    ("rows", "is_summary"),
    [
        ("fast,2,3\naverage,2,2\nslow,2,1", False),
        ("average,2,2\nfast,2,3", False),
        ("fast,2,3\nslow,2,1\naverage,9,2", False),
        ("fast,2,3\nslow,2,1\nAverage,2,2", True),
    ],
)
def test_average_is_a_name_unless_it_may_be_a_summary(tmp_path, rows, is_summary):
    (file := tmp_path / "owners.csv").write_text(f"label,count,speed\n{rows}")
    if is_summary:
        with pytest.raises(InputError, match="looks like a summary"):
            experiment(f"population={file}")
    else:
        groups = experiment(f"population={file}").scenario.population.values()
        assert "average" in [group.label for group in groups]
