"""Bad input gets one line and exit status 2, and nothing is written."""

import json

import pytest


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("market.requird_samples=1", "unknown key; did you mean required_samples?"),
        ("market.required_samples=99999", "can never be met"),
        ("network.topology=topozoo/Abilen", "did you mean topozoo/Abilene?"),
        ("market={kind: forward, sessions: 100000000}", "over the limit of 100,000"),
        ("seed.x.=1", "expected key.path=value"),
        ("network.topology=backbone/world", "over Mininet's limit"),
        ("network.core={delay: 3s, jitter: 3s}", "60 s of delay or 2 s of jitter"),
    ],
)
def test_a_bad_setting(flowbid, change, said):
    assert said in flowbid.run(change).error(2)
    assert list(flowbid.folder.iterdir()) == []


def test_a_missing_scenario(flowbid):
    assert "did you mean small?" in flowbid.run(scenario="smal").error(2)


@pytest.mark.parametrize(
    "name", ["events.jsonl", "scenario.yaml", "c1.safetensors", "holdings.csv"]
)
def test_a_folder_that_is_taken(flowbid, name):
    file = flowbid.write(f"taken/{name}", "mine")
    assert "already holds" in flowbid.run("--simulate", out="taken").error(2)
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == "mine"


def test_a_file_in_place_of_a_folder(flowbid):
    flowbid.write("file", "mine")
    assert "Not a directory" in flowbid.run("--simulate", out="file").error(2)


def test_a_missing_program_stops_mininet_but_not_the_simulator(flowbid):
    bare = {"PATH": str(flowbid.folder)}
    line = flowbid.run(env=bare).error(2)
    assert "cannot find mnexec" in line
    assert "scripts/setup" in line
    assert list(flowbid.folder.iterdir()) == []
    assert "cannot find mnexec" in flowbid("doctor", env=bare).ok().out
    for package in "mininet", "os_ken":
        flowbid.write(f"absent/{package}.py", "raise ImportError")
    flowbid.run("--simulate", env=bare | {"PYTHONPATH": str(flowbid.folder / "absent")}).ok()


def test_topology_describes_a_network(flowbid):
    assert "New York" in flowbid("topology", "topozoo/Abilene").ok().out
    sizes = json.loads(flowbid("topology", "topozoo/Abilene", "--json").ok().out)
    assert (sizes["switches"], sizes["links"]) == (11, 14)


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# seed: 1\n", "---\n"])
def test_an_empty_scenario_is_not_taken_for_the_demo(flowbid, text):
    assert "has no settings" in flowbid.run(
        "--simulate", scenario=flowbid.write("e.yaml", text)
    ).error(2)
