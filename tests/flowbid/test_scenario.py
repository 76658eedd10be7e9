import re

import pytest

from flowbid.scenario import loader, yaml_text
from flowbid.scenario.model import Scenario, resolve
from flowbid_core.errors import InputError

TEXT = "# Zürich\nnetwork:\n  consumers_at: [NO]\ntraining: {learning_rate: 5e-2}\nmarket:\n"
BOMB = f"a0: &a0 {'x' * 1000}" + "".join(f"\na{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(30))


def load(tmp_path, content, *overrides):
    (tmp_path / "s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return loader.load(str(tmp_path / "s.yaml"), overrides)


def test_the_demo_is_the_defaults(tmp_path):
    assert loader.load("demo") == load(tmp_path, "seed: 0") == Scenario()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_people_save_it(tmp_path, encoding, newline):
    scenario = load(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    assert scenario.network.consumers_at == ("NO",)
    assert scenario.training.learning_rate == 0.05


def test_set_changes_one_key_and_leaves_its_neighbours(tmp_path):
    scenario = load(
        tmp_path,
        "network: {access: &same {bandwidth: 5Mbit}, core: *same}\nmarket: {strategy: margin}",
        "network.access.delay=2ms",
        "market.strategy.step=0.5",
        "market.reject_below_sigma=null",
        "data.samples=[10, 20]",
    )
    assert (scenario.network.access.bandwidth, scenario.network.access.delay) == (5e6, 0.002)
    assert scenario.network.core.delay == 0
    assert scenario.market.strategy == {"use": "margin", "step": 0.5}
    assert (scenario.market.reject_below_sigma, scenario.data.samples) == (None, (10, 20))


def test_a_files_paths_start_at_the_file_and_those_of_set_do_not(tmp_path):
    text = "data: {path: here}\nmarket: {strategy: a.py:A, mechanism: {use: b.py:B}}"
    scenario = load(tmp_path, text)
    assert scenario.data.path == tmp_path / "here"
    assert scenario.market.strategy["use"] == f"{tmp_path}/a.py:A"
    assert scenario.market.mechanism["use"] == f"{tmp_path}/b.py:B"
    assert load(tmp_path, "training: {task: t.py:T}").training.task["use"] == f"{tmp_path}/t.py:T"
    assert load(tmp_path, text, "market.strategy=c.py:C").market.strategy["use"] == "c.py:C"


@pytest.mark.parametrize(
    ("spelt", "plain"),
    [
        ("data.dataset=Fashion-MNIST", "data.dataset=fashion-mnist"),
        ("data.dataset=FashionMNIST", "data.dataset=fashion-mnist"),
        ("network.topology=Abilene", "network.topology=topozoo/Abilene"),
        ("network.topology=GEANT", "network.topology=sndlib/geant"),
        ("network.topology=Fat Tree", "network.topology=fat-tree"),
        ("network.overlay=Tree", "network.overlay=tree"),
        ("network.core.delay=Geographic", "network.core.delay=geographic"),
        ("training.model=MLP", "training.model=mlp"),
        ("training.aggregator=FedAvgM", "training.aggregator=fedavgm"),
        ("training.bits='16'", "training.bits=16"),
        ("training.learning_rate=5e-2", "training.learning_rate=0.05"),
        ("market.required_samples=1_000", "market.required_samples=1000"),
        ("market.required_samples=1e3", "market.required_samples=1000"),
        ("market.reject_below_sigma=None", "market.reject_below_sigma=null"),
        ("market.verify=Yes", "market.verify=true"),
        ("market.value=2.000", "market.value=2"),
        ("data.label_noise=[5%, 7 %]", "data.label_noise=[0.05, 0.07]"),
        ("market={kind: Forward, bidders: Paced}", "market={kind: forward, bidders: [paced]}"),
        ("population.a.behaviour=Free rider", "population.a.behaviour=free_rider"),
    ],
)
def test_a_value_as_people_spell_it(spelt, plain):
    got, expected = (resolve(loader.load("Demo", [change])) for change in (spelt, plain))
    assert got == expected


@pytest.mark.parametrize("change", ["\udc80=1", "seed=\udc80", "population.\udc80.count=1"])
def test_an_option_that_is_no_text_is_refused(change):
    with pytest.raises(InputError, match="--set"):
        loader.load("demo", [change])


def test_a_number_with_three_zeros_becomes_a_plain_float():
    changes = "training.learning_rate=1.000", "training.trainer={use: fedprox, mu: 1.000}"
    training = loader.load("demo", changes).training
    assert type(training.learning_rate) is type(training.trainer["mu"]) is float


def test_a_place_as_people_spell_it():
    spellings = "New York", "new_york", "NewYork", "New\xa0York", "S1"
    placed = [resolve(loader.load("demo", [f"network.consumers_at={s}"])) for s in spellings]
    assert {experiment.network.hosts["c1"].switch for experiment in placed} == {"s1"}


def test_aliases_are_copies_and_the_keys_beside_a_merge_override_it():
    text = b"a: &a {x: [1], y: 2}\nb: {y: 3, <<: [*a, {x: 0, z: 007}]}"
    values = yaml_text.parse(text, "s.yaml")
    assert values["b"] == {"x": [1], "y": 3, "z": "007"}
    assert values["b"]["x"] is not values["a"]["x"]


def test_paths_are_the_same_in_the_sandbox(tmp_path):
    scenario = load(tmp_path, "data: {path: here}\nnetwork: {apps: a.py}\npopulation: a.tsv")
    assert scenario.population == tmp_path / "a.tsv"
    assert Scenario.model_validate_json(scenario.model_dump_json()) == scenario


@pytest.mark.parametrize("name", loader.BUILT_IN)
def test_a_resolved_scenario_reads_back_as_itself(tmp_path, name):
    changes = "network.core.bandwidth=unlimited", "data.samples=[300, 400]", "timeouts.reply=1.5s"
    resolved = resolve(loader.load(name, changes))
    assert resolve(load(tmp_path, loader.dump(resolved.scenario))) == resolved


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("trainig: {}", "trainig: unknown key; did you mean training?"),
        ("network: {access: {bandwith: 1}}", "network.access.bandwith: unknown key; did you mean"),
        ("network: {core: {bandwidth: 100}}", "network.core.bandwidth: 100 is not a bandwidth"),
        ("training: {rounds: 0}", "training.rounds: should be greater than or equal to 1, got 0"),
        ("training: {rounds: true}", "training.rounds: cannot be true"),
        ("training: {learning_rate: .nan}", "training.learning_rate: should be a finite number"),
        ("training: 5", "training: expected keys such as task, got 5"),
        ("data: {samples: [9, 1]}", "data.samples: a range runs from low to high"),
        ("data: {owners: 200}", "need more than the 60,000"),
        ("data: {path: nowhere}", "nowhere has no train-images"),
        ("market: {required_samples: 12001}", "12,001 can never be met, as the owners hold 12,000"),
        ("market: {kind: sideways}", "market.kind: should be reverse or forward"),
        (
            "market: {kind: forward, budgets: 1}",
            "market.budgets: unknown key; did you mean budget?",
        ),
        ("market: {kind: forward, bidders: [pased]}", "did you mean paced?"),
        ("market: {kind: forward, bidders: [{use: lin, budget: -1}]}", "market.bidders.budget"),
        ("market: {kind: forward, reserve: 101}", "no bid can reach it"),
        ("seed: 1\nseed: 2", "line 2: the key seed is given twice"),
        ("data:\n\towners: 2", "line 2"),
        ("seed:\xa01\ndata: {}", "no-break space"),
        ("data:\n\xa0\xa0owners: 2", "no-break space"),
        ("data: {owners:2}", "put a space after its colon"),
        ("data.owners: 2", "write it as data: {owners: ...}"),
        ("data: {owners: 1,000}", "write a number as 1500 or 1.5"),
        ("data:\n  owners: 1,000", "data.owners: '1,000' is ambiguous"),
        ("training:\n  learning_rate: 1,5", "'1,5' is ambiguous"),
        ("data: {owners: 2.000}", "2.000 may be 2 or 2000"),
        ("data: {samples: [true, 5]}", "data.samples: cannot be true"),
        ("market: {budget: 5%}", "market.budget: should be a valid number"),
        ("market: {budget: 1e300}", "market.budget: the number is too large"),
        ("data: {path: ~nobody-at-all/x}", "has no train-images"),
        ("seed: 1\n---\nseed: 2", "line 3: a second document"),
        pytest.param("# Zürich".encode("cp1252"), "line 1: this is not plain UTF-8", id="cp1252"),
        pytest.param(BOMB, "what the aliases repeat is over the limit", id="bomb"),
        ("events: [{round: 1, crash: o1}, {crash: o1}]", "events.round: Field required (entry 2)"),
        ("```yaml\nseed: 1\n```", "remove the lines of ```"),
        ("- seed", "is not a scenario"),
        ("seed: !!python/name:os.getpid", "the tag !!python/name:os.getpid is not read"),
        pytest.param("seed: " + "[" * 40 + "]" * 40, "nested too deeply", id="deep"),
        pytest.param("#" * (2**25 + 1), "larger than a scenario may be", id="large"),
    ],
)
def test_mistakes_are_named(tmp_path, text, said):
    with pytest.raises(InputError, match=re.escape(said)):
        resolve(load(tmp_path, text))
