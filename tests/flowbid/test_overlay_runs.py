"""Overlays, compression and targets, in whole simulated runs."""

import dataclasses

import pytest
from msgspec.structs import replace

from flowbid.results import slowest_part
from flowbid.storage import folder
from flowbid.terminal import views
from tests.harness import SMALL_FORWARD, Flowbid

MANY = "data={owners: 16, samples: 200}", "market.required_samples=2400", "targets=[0.6, 0.99]"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    flowbid = Flowbid(tmp_path_factory.mktemp("overlays"))
    cases = [("star", 32), ("tree", 32), ("multicast", 8), ("tree", 8), ("tree", 16)]
    return {
        (kind, bits): flowbid.run(
            "--simulate", *MANY, f"network.overlay={kind}", f"training.bits={bits}"
        ).ok()
        for kind, bits in cases
    }


def test_the_overlay_changes_the_cost_and_nothing_else(runs):
    assert runs["star", 32].consumers == runs["tree", 32].consumers
    assert runs["multicast", 8].consumers == runs["tree", 8].consumers
    star, tree = (runs[kind, 32].summary["overlay"] for kind in ("star", "tree"))
    assert tree["predicted_link_bytes"] < 0.7 * star["predicted_link_bytes"]
    assert tree["transfer_seconds"] < 0.2 * star["transfer_seconds"]


@pytest.mark.parametrize("bits", [16, 8])
def test_compression_saves_its_share_of_bytes_and_keeps_the_accuracy(runs, bits):
    small, whole = runs["tree", bits], runs["tree", 32]
    sizes = [run.summary["overlay"]["predicted_link_bytes"] for run in (small, whole)]
    assert sizes[0] == pytest.approx(sizes[1] * bits / 32, rel=0.06)
    assert small.consumer["accuracy"] == pytest.approx(whole.consumer["accuracy"], abs=0.02)


def test_a_target_is_charged_every_round_up_to_the_first_that_reaches_it(runs):
    (reached, missed), rounds = runs["star", 32].rows("targets"), runs["star", 32].rows("rounds")
    taken = rounds[: int(reached["rounds"])]
    assert [float(row["accuracy"]) >= 0.6 for row in taken] == [False] * (len(taken) - 1) + [True]
    assert reached["clock_seconds"] == taken[-1]["clock_seconds"]
    for column in "paid", "predicted_link_bytes":
        assert float(reached[column]) == pytest.approx(sum(float(row[column]) for row in taken))
    assert (missed["accuracy"], missed["rounds"], missed["paid"]) == ("0.99", "", "")


@pytest.mark.parametrize(
    ("seconds", "longest", "limit"),
    [(1.1, 1, "links"), (1.5, 1, "cpu"), (1.5, 2, "links"), (1.5, None, "cpu or loss")],
)
def test_a_transfer_that_its_links_do_not_explain_is_flagged(runs, seconds, longest, limit):
    part = folder.read(runs["star", 32].folder).parts[0]
    assert part.limited_by is None, "nothing was measured"
    measured = dataclasses.replace(
        part,
        measured=True,
        model=replace(part.model, transfer_seconds=seconds),
        cost=replace(part.cost, predicted_transfer_seconds=1, longest_transfer_seconds=longest),
    )
    assert slowest_part([part, measured]) == limit
    assert ("CPU" in views.timing([measured], "measured")) == (limit != "links")


def test_background_that_the_emulator_could_not_send_is_flagged(runs):
    part = folder.read(runs["star", 32].folder).parts[0]
    for sent, limit in (950, "links"), (700, "cpu"):
        cost = replace(part.cost, background_bytes=sent, predicted_background_bytes=1000)
        model = replace(part.model, transfer_seconds=0)
        assert dataclasses.replace(part, measured=True, cost=cost, model=model).limited_by == limit


@pytest.mark.parametrize(
    "changes", [["training.aggregator=median"], ["market.verify=true"], SMALL_FORWARD]
)
def test_what_needs_each_update_is_refused_on_a_tree(flowbid, changes):
    line = flowbid.run("--simulate", "network.overlay=tree", *changes).error(2)
    assert line.endswith("needs each apart; use multicast")


def test_an_application_is_not_ignored_by_the_simulator(flowbid):
    app = flowbid.write("app.py", "")
    assert "needs a run without" in flowbid.run("--simulate", f"network.apps={app}").error(2)
