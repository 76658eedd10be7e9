"""The controller's agent on simulated switches, fed one input at a time.

c1, auctioneer - s1 --- s2 - o1, o2
                   \\   /
                    s3 - o3
"""

import functools

import pytest

from bidding.reverse.messages import Answer, Bid, Call, Outcome, Outcomes, Requirements, Winners
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.agents import LinksChanged, Lost, Received, Send, Start, Wake, Woken
from flowbid_core.events import CostCounted, Incident, OverlayInstalled, PaymentsBooked, Refused
from flowbid_core.messages import (
    AUCTIONEER,
    Gone,
    Join,
    Overlay,
    Receipt,
    Regroup,
    Rejoin,
    Result,
    Task,
)
from flowbid_core.notices import (
    Amend,
    Checkpoint,
    Connected,
    Counted,
    HandedOver,
    HandOver,
    Opened,
    Programmed,
)
from sdn_app.controller import Controller
from sdn_app.simulated import SimulatedFabric

SCENARIO = (
    "network={topology: [[a, b], [b, c], [a, c]], consumers_at: a, auctioneer_at: a}",
    "data={samples: 32, validation: 50}",
    "population={near: {count: 2, location: b}, far: {count: 1, location: c}}",
    "market={required_samples: 64, mechanism: {use: cheapest, payment: bid}}",
)
TREE = "network.overlay=tree", "network.fan_in=1"
DEADLINE = "training.deadline=3s"
OWNERS = "o1", "o2", "o3"
BIDS = {"o1": Bid("o1", 10, 32), "o2": Bid("o2", 20, 32), "o3": Bid("o3", 30, 32)}
TASK = Task("mlp", model_bytes=1000, epochs=1, batch_size=8, learning_rate=0.1)
# Each switch has 4 table misses and 2 auction counters. 11 ports admit, 7 rules lead from the
# auctioneer and 3 to it.
PERMANENT_RULES = 3 * 6 + 11 + 7 + 3


@functools.cache
def experiment_with(*changes):
    return resolve(loader.load("demo", [*SCENARIO, *changes]))


class Bench:
    """Every input comes at second 1, and each method returns the controller's actions."""

    def __init__(self, *changes, checkpoint=None):
        self.experiment = experiment_with(*changes)
        self.fabric = SimulatedFabric(self.experiment.network)
        self.controller = self.new_controller()
        if checkpoint:
            self.controller.resume(checkpoint)
        assert self.handle(Start()) == [Programmed()]

    def new_controller(self):
        return Controller(self.experiment.network, self.experiment.config, self.fabric)

    def handle(self, happened):
        return list(self.controller.handle(happened, 1.0))

    def receive(self, sender, message):
        return self.handle(Received(sender, message))

    def open(self):
        for host in "c1", *OWNERS:
            self.receive(host, Join(0))
        return self

    def ask(self, round=1, samples=64):
        return self.receive("c1", Requirements(round, samples, None, None, TASK))

    def bid(self, *owners, round=1):
        return [a for owner in owners for a in self.receive(owner, Answer(round, BIDS[owner]))]

    def hire(self, samples=64):
        self.ask(samples=samples)
        return self.bid(*OWNERS)

    def report(self, *accepted, missed=()):
        outcomes = [Outcome(BIDS[owner], 0.5, accepted=True) for owner in accepted]
        outcomes += [Outcome(BIDS[owner], None, False, delivered=False) for owner in missed]
        return self.receive("c1", Outcomes(1, tuple(outcomes)))

    def acknowledge(self, *owners):
        return [action for owner in owners for action in self.receive(owner, Receipt(1))]

    def set_failed(self, *links):
        self.fabric.fail(set(links))
        return self.handle(LinksChanged())

    def restart(self):
        handed_over = one(HandedOver, self.handle(HandOver()))
        self.controller = self.new_controller()
        self.controller.take_over(handed_over.state)
        return self.handle(Start())

    def joined_to_consumer(self):
        joins = self.fabric.joins
        return [owner for owner in OWNERS if joins("c1", owner) and joins(owner, "c1")]


def all_of(kind, actions):
    return [action for action in actions if isinstance(action, kind)]


def one(kind, actions):
    (action,) = all_of(kind, actions)
    return action


def called(actions):
    return [send.to for send in all_of(Send, actions) if isinstance(send.message, Call)]


def refusal(sender, reason):
    return [Refused(AUCTIONEER, sender, reason)]


def test_the_market_opens_with_the_last_host_and_takes_nothing_before():
    bench = Bench()
    assert all(bench.fabric.joins(host, AUCTIONEER) for host in ("c1", *OWNERS))
    assert [bench.receive(host, Join(0)) for host in ("o1", "c1", "o2")] == [[], [], []]
    assert bench.ask() == refusal("c1", "Requirements for round 1 came before the market opened")
    assert bench.receive("c1", Join(0)) == refusal("c1", "Join for round 0 was not expected")
    assert bench.receive("o3", Join(0)) == [Opened(1.0)]
    assert bench.joined_to_consumer() == []


def test_a_round_from_the_call_to_its_cost():
    bench = Bench().open()
    assert called(bench.ask()) == ["o1", "o2", "o3"]
    assert bench.bid("o3", "o2") == []
    cleared = bench.bid("o1")
    assert all_of(OverlayInstalled | Send | Connected, cleared) == [
        OverlayInstalled(
            round=1,
            consumer="c1",
            kind="star",
            cause="auction",
            routes={"o1": ("c1", "s1", "s2", "o1"), "o2": ("c1", "s1", "s2", "o2")},
            uploads={"o1": ("o1", "s2", "s1", "c1"), "o2": ("o2", "s2", "s1", "c1")},
            added=16,  # four for each winner in each of two switches
            removed=0,
            flow_entries=16,
            group_entries=0,
            setup_seconds=None,
        ),
        Send("c1", Overlay(1, multicast=False, relays={})),
        Connected(("o1", "o2")),
        Send("c1", Winners(1, (BIDS["o1"], BIDS["o2"]))),
    ]
    assert bench.joined_to_consumer() == ["o1", "o2"]

    assert bench.report("o1", "o2") == [
        PaymentsBooked(1, "c1", {"o1": 10, "o2": 20}),
        Send("o1", Result(1, won=True, accepted=True, payment=10)),
        Send("o2", Result(1, won=True, accepted=True, payment=20)),
        Send("o3", Result(1, won=False, accepted=False, payment=0)),
    ]
    assert bench.acknowledge("o1", "o3") == []
    cost, checkpoint, counted = bench.acknowledge("o2")
    assert (type(checkpoint), counted) == (Checkpoint, Counted())
    # 1,000 bytes and a header of 66 one way, and an acknowledgement of 66 for the other way.
    each = 1000 + 66 + 66
    assert {(link.source, link.target): link.predicted for link in cost.links} == {
        **dict.fromkeys([("c1", "s1"), ("s1", "c1"), ("s1", "s2"), ("s2", "s1")], 2 * each),
        **dict.fromkeys([("s2", "o1"), ("o1", "s2"), ("s2", "o2"), ("o2", "s2")], each),
    }


def test_the_next_auction_changes_only_the_rules_of_winners_that_changed():
    bench = Bench().open()
    bench.hire()
    bench.report("o1", "o2")
    bench.acknowledge(*OWNERS)
    bench.ask(round=2)
    bench.receive("o1", Answer(2, None))
    installed = one(OverlayInstalled, bench.bid("o2", "o3", round=2))
    assert (installed.added, installed.removed, installed.flow_entries) == (8, 8, 16)
    assert bench.joined_to_consumer() == ["o2", "o3"]


@pytest.mark.parametrize(
    ("sender", "message", "reason"),
    [
        ("o1", Answer(1, Bid("o1", 99, 32)), "Answer for round 1 was not expected"),
        ("o2", Answer(2, Bid("o2", 99, 32)), "Answer for round 2 was not expected"),
        ("o2", Answer(1, Bid("o3", 1, 32)), "Answer for round 1 bids in the name of 'o3'"),
        ("c1", Answer(1, None), "Answer for round 1 was not expected"),
        ("o2", Receipt(1), "Receipt for round 1 was not expected"),
        ("c1", Regroup(1, (), True, 1), "Regroup for round 1 was not expected"),
        ("10.0.0.9", Answer(1, None), "Answer for round 1 came before the market opened"),
    ],
    ids=["repeat", "round", "name", "consumer", "kind", "no overlay", "unknown host"],
)
def test_a_stray_message_is_refused_and_changes_no_bid(sender, message, reason):
    bench = Bench().open()
    bench.ask()
    bench.bid("o1")
    assert bench.receive(sender, message) == refusal(sender, reason)
    assert bench.bid("o2", "o3")[-1] == Send("c1", Winners(1, (BIDS["o1"], BIDS["o2"])))


def test_the_bid_of_a_lost_owner_is_withdrawn_and_it_gets_its_result_when_it_rejoins():
    bench = Bench().open()
    bench.ask()
    bench.bid("o1", "o2")
    assert bench.handle(Lost("o1", "broken")) == [Incident("absent", "o1", "broken")]
    assert one(Connected, bench.bid("o3")) == Connected(("o2", "o3"))
    assert [send.to for send in all_of(Send, bench.report("o2", "o3"))] == ["o2", "o3"]
    assert Counted() in bench.acknowledge("o2", "o3")
    assert bench.receive("o1", Rejoin(0, received=1)) == [
        Send("o1", Rejoin(0, received=2)),
        Send("o1", Result(1, won=False, accepted=False, payment=0)),
        Incident("returned", "o1"),
    ]
    assert called(bench.ask(round=2)) == ["o1", "o2", "o3"]


def test_at_the_deadline_the_auction_clears_without_the_silent_and_a_late_bid_is_ignored():
    bench = Bench(DEADLINE).open()
    timer = one(Wake, bench.ask())
    assert timer.seconds == 3
    bench.bid("o2", "o3")
    assert all_of(Incident | Connected, bench.handle(Woken(timer.alarm))) == [
        Incident("absent", "o1", "it missed the deadline"),
        Connected(("o2", "o3")),
    ]
    assert bench.bid("o1") == [Incident("returned", "o1")]
    assert bench.joined_to_consumer() == ["o2", "o3"]


def test_the_deadline_of_a_finished_step_does_nothing_and_a_consumer_has_none():
    bench = Bench(DEADLINE).open()
    for_bids = one(Wake, bench.ask())
    for_outcomes = one(Wake, bench.bid(*OWNERS))
    assert bench.handle(Woken(for_bids.alarm)) == []
    assert bench.handle(Woken(for_outcomes.alarm)) == []
    for_receipts = one(Wake, bench.report("o1", "o2"))
    bench.acknowledge("o1", "o2")
    assert all_of(Incident | Counted, bench.handle(Woken(for_receipts.alarm))) == [
        Incident("absent", "o3", "it missed the deadline"),
        Counted(),
    ]


def test_the_consumer_is_told_once_of_a_lost_winner_and_never_of_a_loser():
    bench = Bench().open()
    bench.hire()
    assert bench.handle(Lost("o3", "broken")) == [Incident("absent", "o3", "broken")]
    assert bench.handle(Lost("o2", "broken")) == [
        Incident("absent", "o2", "broken"),
        Send("c1", Gone(1, {"o2": "broken"})),
    ]
    assert bench.handle(Lost("o2", "broken again")) == []
    booked = one(PaymentsBooked, bench.report("o1", missed=["o2"]))
    assert booked.payments == {"o1": 10, "o2": 0}
    assert Counted() in bench.acknowledge("o1")


def test_a_winner_that_did_not_deliver_is_not_waited_for_again():
    bench = Bench().open()
    bench.hire()
    actions = bench.report("o1", missed=["o2"])
    assert one(Incident, actions) == Incident("absent", "o2", "it did not deliver")
    assert Counted() in bench.acknowledge("o1", "o3")
    assert called(bench.ask(round=2)) == ["o1", "o3"]


def test_a_winner_that_restarts_is_out_of_this_round_and_in_the_next():
    bench = Bench().open()
    bench.hire()
    assert bench.receive("o2", Join(0)) == [
        Incident("absent", "o2", "it restarted"),
        Send("c1", Gone(1, {"o2": "it restarted"})),
        Incident("returned", "o2"),
    ]
    bench.report("o1", missed=["o2"])
    bench.acknowledge(*OWNERS)
    assert called(bench.ask(round=2)) == ["o1", "o2", "o3"]


def test_an_owner_that_leaves_finishes_its_round():
    bench = Bench().open()
    bench.hire()
    assert bench.handle(Amend(left=frozenset({"o1"}), bandwidths={})) == []
    assert Send("o1", Result(1, True, True, 10)) in bench.report("o1", "o2")
    bench.acknowledge(*OWNERS)
    assert called(bench.ask(round=2)) == ["o2", "o3"]


def test_winners_and_bids_are_routed_around_a_failed_link():
    bench = Bench().open()
    bench.hire()
    installed, incident = bench.set_failed(("s1", "s2"))
    assert (installed.cause, incident) == (
        "failure",
        Incident("rerouted", AUCTIONEER, "1 link down"),
    )
    assert installed.routes["o1"] == ("c1", "s1", "s3", "s2", "o1")
    assert bench.joined_to_consumer() == ["o1", "o2"]
    assert bench.fabric.joins("o2", AUCTIONEER)
    assert bench.fabric.joins(AUCTIONEER, "o2")
    assert bench.handle(LinksChanged()) == []


def test_a_winner_that_is_cut_off_stays_out_of_the_round_when_its_link_returns():
    bench = Bench().open()
    bench.hire()
    actions = bench.set_failed(("o2", "s2"))
    assert all_of(Send, actions) == [Send("c1", Gone(1, {"o2": "it is cut off"}))]
    assert Incident("absent", "o2", "it is cut off") in actions
    assert list(one(OverlayInstalled, actions).routes) == ["o1"]
    assert bench.set_failed() == [
        Incident("rerouted", AUCTIONEER, "0 links down"),
        Incident("returned", "o2"),
    ]


def parents(actions):
    overlay = next(s.message for s in all_of(Send, actions) if isinstance(s.message, Overlay))
    return {owner: relay.parent for owner, relay in overlay.relays.items()}, overlay.attempt


def test_a_tree_is_regrouped_without_a_rejected_relay_and_then_without_relays():
    bench = Bench(*TREE).open()
    assert parents(bench.hire(samples=96)) == ({"o2": "o1", "o3": "o2"}, 0)
    assert bench.fabric.joins("o3", "o2")

    actions = bench.receive("c1", Regroup(1, ("o1", "o3"), relayed=True, attempt=1))
    assert parents(actions) == ({"o3": "o1"}, 1)
    assert one(OverlayInstalled, actions).cause == "rejection"
    assert (bench.fabric.joins("o3", "o1"), bench.fabric.joins("o3", "o2")) == (True, False)

    actions = bench.receive("c1", Regroup(1, ("o1", "o3"), relayed=False, attempt=2))
    assert parents(actions) == ({}, 2)
    assert one(OverlayInstalled, actions).cause == "dropout"
    assert not bench.fabric.joins("o3", "o1")


def test_a_winner_that_the_consumer_does_not_know_to_be_gone_is_made_no_relay():
    bench = Bench(*TREE).open()
    bench.hire(samples=96)
    bench.handle(Lost("o2", "broken"))
    assert parents(bench.receive("c1", Regroup(1, OWNERS, True, 1))) == ({"o3": "o1"}, 1)


@pytest.mark.parametrize(
    ("sender", "round", "owners"),
    [("c1", 1, ("o1", "o3")), ("c1", 2, ("o1",)), ("o1", 1, ())],
    ids=["with a loser", "for another round", "from an owner"],
)
def test_a_stray_regrouping_is_refused(sender, round, owners):
    bench = Bench(*TREE).open()
    bench.hire()
    actions = bench.receive(sender, Regroup(round, owners, True, 1))
    assert actions == refusal(sender, f"Regroup for round {round} was not expected")
    assert bench.fabric.joins("o2", "o1")


def test_a_restarted_controller_keeps_the_rules_and_sends_each_host_what_it_missed():
    bench = Bench().open()
    bench.hire()
    reconciled, _, programmed = bench.restart()
    kept = f"{PERMANENT_RULES + 16} rules kept, 0 added and 0 removed"
    assert (reconciled, programmed) == (Incident("reconciled", AUCTIONEER, kept), Programmed())
    assert bench.receive("c1", Rejoin(0, received=1)) == [
        Send("c1", Rejoin(0, received=2)),
        Send("c1", Winners(1, (BIDS["o1"], BIDS["o2"]))),
    ]
    assert bench.receive("o1", Rejoin(0, received=1)) == [Send("o1", Rejoin(0, received=2))]
    assert bench.report("o1", "o2") == [
        PaymentsBooked(1, "c1", {"o1": 10, "o2": 20}),
        Send("o1", Result(1, True, True, 10)),
    ]
    assert bench.receive("o2", Rejoin(0, received=1))[1:] == [Send("o2", Result(1, True, True, 20))]
    assert bench.report("o1", "o2") == refusal("c1", "Outcomes for round 1 was not expected")


def test_an_owner_that_does_not_find_the_new_controller_is_given_up():
    bench = Bench().open()
    bench.ask()
    bench.bid("o3")
    timer = one(Wake, bench.restart())
    bench.receive("c1", Rejoin(0, received=0))
    for owner in "o2", "o3":
        bench.receive(owner, Rejoin(0, received=1))
    assert bench.bid("o2") == []
    assert all_of(Incident | Connected, bench.handle(Woken(timer.alarm))) == [
        Incident("absent", "o1", "it did not find the new controller"),
        Connected(("o2", "o3")),
    ]


def test_a_deadline_is_set_again_after_a_restart():
    bench = Bench(DEADLINE).open()
    bench.ask()
    bench.bid("o2", "o3")
    (timer,) = (wake for wake in all_of(Wake, bench.restart()) if wake.seconds == 3)
    assert one(Connected, bench.handle(Woken(timer.alarm))) == Connected(("o2", "o3"))


def test_a_restarted_controller_still_avoids_a_failed_link():
    bench = Bench().open()
    bench.set_failed(("s1", "s2"))
    bench.restart()
    assert one(OverlayInstalled, bench.hire()).routes["o1"] == ("c1", "s1", "s3", "s2", "o1")


def test_a_checkpoint_resumes_at_the_next_round_with_every_owner_present():
    before = Bench().open()
    before.hire()
    before.handle(Lost("o3", "broken"))
    before.report("o1", "o2")
    closing = before.acknowledge("o1", "o2")
    assert one(CostCounted, closing).round == 1
    bench = Bench(checkpoint=one(Checkpoint, closing).state).open()
    assert bench.ask(round=1) == refusal("c1", "Requirements for round 1 was not expected")
    assert called(bench.ask(round=2)) == ["o1", "o2", "o3"]
