"""The scenario's `events`, in the simulator."""

import pytest

from flowbid.market import Market
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError
from tests import chaos

TINY = (
    "--simulate",
    "data={owners: 6, samples: 64, validation: 100}",
    "training={rounds: 3, epochs: 1}",
)
ALL_WIN = *TINY, "market={required_samples: 384, reject_below_sigma: null}"
FORWARD = "market={kind: forward, warmup_sessions: 0, sessions: 2, budget_per: run, budget: 40}"


def incidents(run, *kinds):
    rows = run.rows("incidents")
    return [
        (int(row["round"]), row["kind"], row["subject"]) for row in rows if row["kind"] in kinds
    ]


def column(run, name):
    return [row[name] for row in run.rows("rounds")]


@pytest.mark.parametrize("seed", [1, 2, 3, 64])
def test_a_random_schedule_leaves_books_rules_and_model_right(flowbid, seed):
    assert chaos.run_and_audit(flowbid, seed, simulated=True).total() > 10


@pytest.mark.parametrize("overlay", ["star", "tree"])
def test_failed_links_and_a_restart_change_no_result(flowbid, overlay):
    changes = *TINY, f"network={{topology: topozoo/Abilene, overlay: {overlay}}}"
    changes += ("market={required_samples: 256, network_weight: 0.001, mechanism: {payment: bid}}",)
    events = "[{round: 3, link_down: [Chicago, New York]}, {round: 2, restart: controller}]"
    clean, broken = flowbid.run(*changes).ok(), flowbid.run(*changes, f"events={events}").ok()
    assert broken.consumers == clean.consumers
    assert broken.rows("owners") == clean.rows("owners")
    assert incidents(broken, "link_down", "reconciled") == [
        (2, "reconciled", "auctioneer"),
        (3, "link_down", "s1 s2"),
    ]
    again = flowbid.run("--simulate", scenario=broken.folder / "scenario.yaml").ok()
    assert again.rows("incidents") == broken.rows("incidents")


def test_a_dead_relays_subtree_is_attached_again_and_counted_once(flowbid):
    changes = *ALL_WIN, "network.overlay=tree"
    clean = flowbid.run(*changes).ok()
    uploads = clean.events("OverlayInstalled")[0]["uploads"]
    relay = next(route[-1] for route in uploads.values() if route[-1] != "c1")
    midway = clean.events("ModelAggregated")[0]["seconds"] - 0.06
    run = flowbid.run(*changes, f"events={{round: 1, crash: {relay}, after: {midway}s}}").ok()
    _, regrouped, *_ = run.events("OverlayInstalled")
    assert (regrouped["cause"], set(regrouped["uploads"])) == ("dropout", set(uploads) - {relay})
    assert column(run, "accepted") == ["5", "5", "5"]
    chaos.audit_books(run)
    chaos.audit_model(run, resolve(loader.load(str(run.folder / "scenario.yaml"), ())))


def test_a_straggler_is_waited_for_unless_there_is_a_deadline(flowbid):
    stall = "events={round: 1, straggle: o2, by: 2.5s}"
    waited = flowbid.run(*ALL_WIN, stall).ok()
    assert column(waited, "dropped") == ["0", "0", "0"]
    assert float(column(waited, "clock_seconds")[0]) > 2.5
    hurried = flowbid.run(*ALL_WIN, stall, "training.deadline=2s", "training.rounds=5").ok()
    assert column(hurried, "winners") == ["6", "5", "6", "6", "6"]
    assert incidents(hurried, "dropped", "returned") == [
        (1, "dropped", "o2"),
        (2, "returned", "o2"),
    ]
    books = next(row for row in hurried.rows("auctions") if row["owner"] == "o2")
    assert (books["delivered"], books["payment"]) == ("False", "0.0")


def test_under_the_quorum_the_model_stays_and_those_who_delivered_are_paid(flowbid):
    run = flowbid.run(*ALL_WIN, "events={round: 2, crash_winners: 4}").ok()
    first, second, third = column(run, "accuracy")
    assert first == second != third
    assert incidents(run, "no_quorum") == [(2, "no_quorum", "c1")]
    assert float(column(run, "paid")[1]) > 0


def test_owners_leave_and_join(flowbid):
    events = "{round: 1, leave: [o1, o2]}, {round: 2, join: [o2, o6]}, {round: 1, crash: o3}"
    run = flowbid.run(*ALL_WIN, f"events=[{events}, {{round: 2, join: o3}}]").ok()
    bids = [{row["owner"] for row in run.rows("auctions") if row["round"] == n} for n in "123"]
    assert bids == [{"o1", "o2", "o3", "o4", "o5"}, {"o4", "o5"}, {"o2", "o3", "o4", "o5", "o6"}]


def test_a_forward_sale_that_is_not_delivered_is_void(flowbid):
    bidders = "market.bidders=[{use: const, b0: 10}]", "market.reserve=10", "training.rounds=2"
    run = flowbid.run(*TINY, FORWARD, *bidders, "events={round: 1, crash_winners: 1}").ok()
    assert column(run, "winners") == ["4", "3", "1", "1"]
    assert column(run, "paid") == ["15.0", "15.0", "5.0", "5.0"]
    history = (run.folder / "c1.history.csv").read_text().splitlines()
    assert len(history) == 1 + 6 + 5 - 1  # the header, and both sessions' lots but the void one
    assert len(run.events("SessionSold")[1]["sales"]) == 5


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ("round: 1", "takes one of link_down"),
        ("round: 1, crash: o1, leave: o2", "has crash and leave"),
        ("round: 1, straggle: o1", "straggle needs `by`"),
        ("round: 1, crash: o1, by: 1s", "crash takes no `by`"),
        ("round: 1, link_slow: [s1, s2]", "link_slow needs `bandwidth`"),
        ("round: 11, crash: o1", "would never happen, as the run has 10 rounds"),
        ("round: 1, crash: o99", "there is no owner 'o99'"),
        ("round: 1, switch_down: Chikago", "did you mean Chicago"),
        ("round: 1, link_down: [Seattle, Chicago]", "has no link to s2"),
        ("round: 1, switch_down: New York", "cuts c1 off from the auctioneer"),
    ],
)
def test_a_bad_event_is_named(event, said):
    with pytest.raises(InputError, match=f"events.*{said}"):
        resolve(loader.load("demo", [f"events=[{{{event}}}]", "network.consumers_at=s1"]))


def test_a_market_without_a_network_refuses_events():
    with pytest.raises(InputError, match="events: Market has no network"):
        Market("forward", "events={round: 1, crash: o1}")
