"""The generated reference and schema, against the settings models and the loader."""

import json
from typing import Literal

import jsonschema
import pytest
from pydantic import Field

from bidding.forward.settings import ForwardSettings
from bidding.market import MarketSettings
from bidding.reverse.settings import ReverseSettings
from docs.generator import generate, reference
from docs.generator.schema import ScenarioSchema
from flowbid.cli import completion
from flowbid.scenario import json_schema, loader, template, yaml_text
from flowbid.scenario.model import Scenario, resolve
from flowbid_core.errors import InputError
from flowbid_core.settings import Section, validate
from tests.harness import ROOT

SCHEMA = json_schema.load()
EDITOR = jsonschema.Draft7Validator(SCHEMA)
SPELLINGS = """[
    null, none, true, "No", 0, 1, 2, 8, "16", 1000000, -1, 0.5, "5e-2", "1_000", 2.0, 5%, "0.5 %",
    100Mbit, 0.1 Gbit/s, 12.5MB/s, 10 megabits per second, Unlimited, 0Mbit, "0", 10ms, 5 µs,
    2 Hours, GEOGRAPHIC, Tree, OS_KEN, Free Rider, Forward, RUN, New York, FashionMNIST, a.py:A,
    [], [1, 2], [0.1, 20%], [0, 1Mbit], [a, b], [[a, b]], [paced, {use: lin, budget: 5}], {},
    {use: a.py:A, x: 1}, {delay: 1ms}, {rate: 1Mbit, from: 3}, [{between: [a, 1], loss: 1%}],
    {host: o1, up: {bandwidth: 1Mbit}}, {phones: {count: "2", noise: [0, 5%]}, shops: },
]"""


def loads(values):
    try:
        validate(Scenario, values)
    except InputError:
        return False
    return True


def each_key(schema):
    """Yield a way to set each key, given its value."""
    sections = [({"kind": kind}, own) for kind, own in json_schema.kinds_of(schema).items()]
    for kind, section in sections or [({}, schema)]:
        for name, own in json_schema.keys_of(section).items():
            yield lambda value, name=name, kind=kind: kind | {name: value}
            for inner in each_key(own):
                yield lambda value, name=name, kind=kind, inner=inner: kind | {name: inner(value)}


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generate().items() if path.read_text("utf-8") != text]
    assert not stale, "run `python -m docs.generator`"
    EDITOR.check_schema(SCHEMA)


def test_the_schema_accepts_whatever_the_loader_accepts():
    spellings = yaml_text.parse(SPELLINGS, "")
    tried = [setting(value) for setting in each_key(SCHEMA) for value in spellings]
    # A plug-in's name is looked up only once the scenario is resolved.
    plugins = {"dataset", "partition", "task", "model", "trainer", "aggregator", "planner"}
    plugins |= {"schedule", "mechanism", "strategy", "bidders"}
    refused = [
        values
        for values in filter(loads, tried)
        if not EDITOR.is_valid(values) and not any(f"'{key}'" in str(values) for key in plugins)
    ]
    assert refused == []


@pytest.mark.parametrize("name", loader.BUILT_IN)
def test_the_schema_accepts_a_built_in_and_the_file_that_a_run_saves(name):
    EDITOR.validate(loader.read(name, loader.BUILT_IN, "scenario")[1])
    saved = loader.dump(resolve(loader.load(name)).scenario)
    EDITOR.validate(yaml_text.parse(saved, name))


def test_the_schema_accepts_the_scenarios_that_releases_saved():
    files = sorted(ROOT.glob("tests/fixtures/**/scenario.yaml"))
    assert files
    for file in files:
        EDITOR.validate(yaml_text.parse(file.read_bytes(), str(file)))


class Lottery(MarketSettings):
    kind: Literal["lottery"] = Field(default="lottery", description="Owners are drawn by lot.")
    tickets: int = Field(default=7, description="Tickets for each owner.")


class WithThreeMarkets(Section):
    market: ReverseSettings | ForwardSettings | Lottery = Field(
        default=ReverseSettings(), description="Who is hired."
    )


def test_another_kind_of_market_reaches_the_schema_reference_init_and_completion(
    tmp_path, monkeypatch
):
    schema = WithThreeMarkets.model_json_schema(schema_generator=ScenarioSchema)
    editor = jsonschema.Draft7Validator(schema)
    assert editor.is_valid({"market": {"kind": "Lottery", "tickets": 2}})
    assert not editor.is_valid({"market": {"tickets": 2}})
    assert not editor.is_valid({"market": {"kind": "lottery", "sessions": 2}})

    part = reference.page(schema).partition("## market: lottery")[2]
    assert "| `market.tickets` | integer | `7` | Tickets for each owner. |" in part

    monkeypatch.setattr(json_schema, "FILE", tmp_path / "schema.json")
    json_schema.FILE.write_text(json.dumps(schema))
    text = template.commented({"market": {"kind": "lottery"}}, "schema.json")
    assert text.endswith("  kind: lottery\n  ## Tickets for each owner.\n  # tickets: 7\n")
    assert completion.settings("market.tic") == ["market.tickets=", "market.tickets=7"]
    assert "market.kind=lottery" in completion.settings("market.kind=")


def test_init_keeps_a_market_that_the_schema_does_not_know():
    values = {"market": {"kind": "lottery", "tickets": 2}}
    written = yaml_text.parse(template.commented(values, "schema.json"), "")
    assert written["market"] == values["market"]


@pytest.mark.parametrize(
    "text",
    [
        "data: {dataset: FashionMNIST, partition: {alpha: 1, use: Dirichlet}}",
        "market: {mechanism: ~/mine.py:Mine, strategy: {step: 0.1}}",
        "market: {kind: forward, bidders: BR_linear}",
        "",
    ],
)
def test_the_schema_accepts_a_plugin_in_any_form(text):
    EDITOR.validate(yaml_text.parse(text, ""))


@pytest.mark.parametrize(
    "text",
    [
        "trainig: {}",
        "training: {rounds: 0}",
        "training: {rounds: many}",
        "training: {model: mpl}",
        "network: {overlay: ring}",
        "network: {core: {bandwidth: 100}}",
        "network: {core: {delay: 10}}",
        "network: {access: {up: {los: 1%}}}",
        "network: {background: [{from: a}]}",
        "data: {samples: [1, 2, 3]}",
        "market: {sessions: 2}",
        "market: {kind: sideways}",
        "market: {kind: forward, verify: true}",
        "population: {phones: {cuont: 2}}",
    ],
)
def test_the_schema_marks_a_mistake(text):
    assert not EDITOR.is_valid(yaml_text.parse(text, ""))
