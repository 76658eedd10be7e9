"""A consumer's round of training, fed one input at a time.

Every winner reports peaks of 1. The weighted sum of those is 1 too, so the scale is 2**29, which
puts 1 just under half the range of 32 bits. A winner's factor is its share of that.
"""

import math

import numpy as np
import pytest

from fl_nodes.agents.federation import Federation
from flowbid_core.agents import Compute, Disconnect, Lost, Multicast, Received, Send, Wake, Woken
from flowbid_core.events import Incident, ModelAggregated, Refused
from flowbid_core.messages import (
    AUCTIONEER,
    Busy,
    Gone,
    Overlay,
    Regroup,
    Relay,
    Stuck,
    Trained,
    Update,
    Verdict,
)
from tests.fl_nodes.agents.scenario import (
    SIZE,
    all_of,
    experiment_with,
    factory_with,
    integers,
    one,
    per_tensor,
)

SCALE = 2**29
SAMPLES = {"o1": 20, "o2": 10, "o3": 10}
DEADLINE = "training.deadline=8s"
LATE = "it missed the deadline"


def via(parent):
    return Relay(parent, piece_bytes=2**14, pace=None)


CHAIN = {"o2": via("o1"), "o3": via("o2")}


class Bench:
    """The round begins at second 0. Each method returns the federation's actions."""

    def __init__(self, *changes, relays=None, multicast=False, winners=SAMPLES, apart=False):
        training = experiment_with(*changes).scenario.training
        self.judged = []
        self.federation = Federation(
            "c1", factory_with().workload, training, self.judge, lambda: "finished"
        )
        assert self.receive(AUCTIONEER, Overlay(1, multicast, relays or {})) == []
        weights = np.full(SIZE, 0.5, np.float32)
        self.started = list(self.federation.start(weights, list(winners), apart, 0.0))

    def judge(self, reports):
        self.judged.append(list(reports))
        return {owner: SAMPLES[owner] for owner, report in reports.items() if report.quality > 0.5}

    def handle(self, happened, now=0.0):
        return list(self.federation.handle(happened, now))

    def receive(self, sender, message, now=0.0):
        return self.handle(Received(sender, message), now)

    def report(self, *owners, quality=0.9, download=0.0, now=0.0):
        report = Trained(1, quality, per_tensor(1), download)
        return [action for owner in owners for action in self.receive(owner, report, now)]

    def upload(self, sender, weighted, attempt=1, now=0.0):
        """`weighted` is the change of each weight, times the sender's share."""
        return self.receive(sender, Update(1, 0, integers(weighted * SCALE), attempt), now)

    def regroup(self, relays, attempt):
        return self.receive(AUCTIONEER, Overlay(1, True, relays, attempt))

    def mean(self):
        return np.unique(self.federation.average.mean()).tolist()

    def close(self):
        return list(self.federation.close(None, 0.0))


def accepted(owner, share, relay=None, children=(), attempt=1):
    return Send(owner, Verdict(1, per_tensor(share * SCALE), relay, children, attempt))


def rejected(owner):
    return Send(owner, Verdict(1, None, None, ()))


def dropped(owner, reason):
    return [Disconnect(owner), Incident("dropped", owner, reason)]


def finishes(actions):
    return [action.job() for action in all_of(Compute, actions)] == ["finished"]


def test_a_round_from_the_model_to_the_weighted_mean_and_its_times():
    bench = Bench()
    assert [send.to for send in bench.started] == ["o1", "o2", "o3"]
    model = bench.started[0].message
    assert (model.round, model.weights) == (1, b"\0\0\0\x3f" * SIZE)  # 0.5 as a float
    assert bench.report("o3", download=0.75, now=3.0) == []
    assert bench.report("o1", download=0.25, now=4.0) == []
    verdicts = bench.report("o2", now=5.0)
    assert verdicts == [accepted("o1", 1 / 2), accepted("o2", 1 / 4), accepted("o3", 1 / 4)]
    assert bench.upload("o2", -1 / 4, now=6.0) == []
    assert bench.upload("o1", 1 / 2, now=6.0) == []
    assert finishes(bench.upload("o3", 1 / 8, now=7.0))
    assert bench.mean() == [3 / 8]
    assert bench.close() == [
        *(Disconnect("o1"), Disconnect("o2"), Disconnect("o3")),
        ModelAggregated(
            round=1,
            consumer="c1",
            score=None,
            transfer_seconds=0.75 + 2,
            cpu_seconds=0.0,
            seconds=7.0,
            elapsed=7.0,
            delivered=("o1", "o2", "o3"),
        ),
    ]
    assert bench.judged == [["o1", "o2", "o3"]]


def test_a_multicast_waits_a_quarter_of_the_deadline_for_a_slow_member():
    multicast, timer = Bench(DEADLINE, multicast=True).started
    assert isinstance(multicast, Multicast)
    assert (multicast.to, multicast.patience, timer.seconds) == (("o1", "o2", "o3"), 2, 8)


def test_a_round_without_winners_finishes_at_once():
    bench = Bench(multicast=True, winners=[])
    assert len(bench.started) == 1
    assert finishes(bench.started)


def test_a_rejected_winner_has_delivered_but_may_not_upload():
    bench = Bench()
    bench.report("o1", quality=0.1)
    assert bench.report("o2", "o3") == [rejected("o1"), accepted("o2", 0.5), accepted("o3", 0.5)]
    assert bench.upload("o1", 1) == [Refused("c1", "o1", "Update for round 1 was not expected")]
    bench.upload("o2", 1 / 4)
    assert finishes(bench.upload("o3", 1 / 4))
    assert (bench.mean(), list(bench.federation.delivered)) == ([0.5], ["o1", "o2", "o3"])


def test_updates_that_are_kept_apart_each_get_the_whole_scale():
    bench = Bench(winners=["o2", "o3"], apart=True)
    assert bench.report("o2", "o3") == [accepted("o2", 1), accepted("o3", 1)]
    bench.upload("o2", 1)
    assert finishes(bench.upload("o3", -1 / 2))
    assert bench.mean() == [1 / 4]


@pytest.mark.parametrize(
    ("sender", "message"),
    [
        ("o1", Trained(1, 0.1, per_tensor(1), 0.0)),
        ("o2", Trained(2, 0.1, per_tensor(1), 0.0)),
        ("o4", Trained(1, 0.9, per_tensor(1), 0.0)),
        ("o2", Update(1, 0, integers(1))),
        ("o2", Stuck(1, 1)),
        ("o2", Busy(1)),
        ("o2", Gone(1, {"o3": "I say so"})),
        ("o2", Overlay(2, True, CHAIN)),
    ],
    ids=["repeat", "round", "loser", "early", "stuck", "no deadline", "gone", "overlay"],
)
def test_a_stray_message_is_refused_and_changes_no_verdict(sender, message):
    bench = Bench()
    bench.report("o1")
    what = f"{type(message).__name__} for round {message.round} was not expected"
    assert bench.receive(sender, message) == [Refused("c1", sender, what)]
    verdicts = bench.report("o2", "o3")
    assert verdicts == [accepted("o1", 1 / 2), accepted("o2", 1 / 4), accepted("o3", 1 / 4)]


def test_pieces_count_once_and_only_in_order():
    bench = Bench(winners=["o1"])
    bench.report("o1")
    first = Update(1, 0, integers(SCALE, count=100))
    rest = Update(1, 100, integers(-SCALE, count=SIZE - 100))
    refusal = [Refused("c1", "o1", "Update for round 1 was not expected")]
    assert [bench.receive("o1", piece) for piece in (rest, first, first)] == [refusal, [], refusal]
    assert finishes(bench.receive("o1", rest))
    assert bench.receive("o1", rest) == refusal
    assert bench.federation.average.mean().tolist() == [1] * 100 + [-1] * (SIZE - 100)


@pytest.mark.parametrize(
    ("report", "flaw"),
    [
        (Trained(1, 0.9, bytes(4), 0.0), "is for a model of another shape"),
        (Trained(1, 0.9, per_tensor(math.nan), 0.0), "has weights that are not finite"),
        (Trained(1, 1.5, per_tensor(1), 0.0), "has figures that cannot be true"),
        (Trained(1, 0.9, per_tensor(1), -1.0), "has figures that cannot be true"),
    ],
)
def test_a_winner_with_an_impossible_report_is_dropped(report, flaw):
    bench = Bench()
    bench.report("o2", "o3")
    assert bench.receive("o1", report) == [
        Refused("c1", "o1", f"Trained for round 1 {flaw}"),
        *dropped("o1", f"its report {flaw}"),
        accepted("o2", 0.5),
        accepted("o3", 0.5),
    ]


def test_a_winner_that_is_gone_is_dropped_once_and_its_late_report_is_ignored():
    bench = Bench()
    assert bench.receive(AUCTIONEER, Gone(1, {"o1": "cut off"})) == dropped("o1", "cut off")
    assert bench.handle(Lost("o1", "broken")) == []
    assert bench.handle(Lost("o4", "broken")) == []
    assert bench.report("o1") == []
    assert bench.report("o2", "o3") == [accepted("o2", 0.5), accepted("o3", 0.5)]
    assert bench.judged == [["o2", "o3"]]


def test_a_winner_lost_in_mid_upload_makes_the_others_upload_again():
    bench = Bench()
    bench.report("o1", "o2", "o3")
    bench.receive("o1", Update(1, 0, integers(SCALE // 2, count=100)))
    bench.upload("o2", 1 / 4)
    assert bench.handle(Lost("o1", "broken")) == [
        *dropped("o1", "broken"),
        accepted("o2", 0.5, attempt=2),
        accepted("o3", 0.5, attempt=2),
    ]
    assert bench.upload("o3", 1 / 4, attempt=1) == []
    assert bench.upload("o2", 1 / 2, attempt=2) == []
    assert finishes(bench.upload("o3", 1 / 4, attempt=2))
    assert (bench.mean(), list(bench.federation.delivered)) == ([3 / 4], ["o2", "o3"])
    assert len(bench.judged) == 1


def test_a_winner_lost_after_its_upload_counts_unless_all_must_upload_again():
    bench = Bench()
    bench.report("o1", "o2", "o3")
    bench.upload("o1", 1 / 2)
    assert bench.handle(Lost("o1", "first")) == []
    assert list(bench.federation.delivered) == ["o1", "o2", "o3"]
    assert bench.handle(Lost("o2", "second")) == [
        *dropped("o1", "first"),
        *dropped("o2", "second"),
        accepted("o3", 1, attempt=2),
    ]
    assert finishes(bench.upload("o3", 1, attempt=2))
    assert bench.handle(Lost("o3", "too late to matter")) == []
    assert one(Incident, bench.close()) == Incident("no_quorum", "c1", "1 of 3 winners delivered")


def test_exactly_the_quorum_is_enough():
    bench = Bench(winners=["o1", "o2"])
    bench.handle(Lost("o2", "broken"))
    bench.report("o1")
    bench.upload("o1", 1)
    assert bench.federation.quorate
    assert all_of(Incident, bench.close()) == []


def test_training_and_uploading_each_have_the_deadline():
    bench = Bench(DEADLINE)
    training = one(Wake, bench.started)
    bench.report("o2", "o3", now=1.0)
    *actions, uploading = bench.handle(Woken(training.alarm), now=8.0)
    assert actions == [*dropped("o1", LATE), accepted("o2", 0.5), accepted("o3", 0.5)]
    assert uploading.seconds == 8
    assert bench.handle(Woken(training.alarm), now=8.0) == []
    bench.upload("o2", 1 / 2, now=9.0)
    *actions, again = bench.handle(Woken(uploading.alarm), now=16.0)
    assert actions == [*dropped("o3", LATE), accepted("o2", 1, attempt=2)]
    assert finishes(bench.upload("o2", 1, attempt=2, now=17.0))
    assert bench.handle(Woken(again.alarm), now=24.0) == []
    assert one(ModelAggregated, bench.close()).seconds == 17


def test_the_wait_for_a_busy_emulator_is_excused_and_left_out_of_the_rounds_time():
    bench = Bench(DEADLINE, winners=["o1"])
    assert bench.receive("o1", Busy(1), now=2.0) == []
    assert bench.receive("o1", Busy(1), now=5.0) == []
    (timer,) = bench.handle(Woken(one(Wake, bench.started).alarm), now=8.0)
    assert timer.seconds == 5 + 8 - 8
    assert accepted("o1", 1) in bench.report("o1", now=12.0)
    bench.upload("o1", 1, now=13.0)
    assert one(ModelAggregated, bench.close()).seconds == 2 + 1


def test_a_busy_winner_that_falls_silent_is_dropped():
    bench = Bench(DEADLINE, winners=["o1"])
    bench.receive("o1", Busy(1), now=5.0)
    (timer,) = bench.handle(Woken(one(Wake, bench.started).alarm), now=8.0)
    actions = bench.handle(Woken(timer.alarm), now=13.0)
    assert actions[:2] == dropped("o1", LATE)
    assert finishes(actions)


def test_on_a_tree_only_the_root_uploads_to_the_consumer():
    bench = Bench(relays=CHAIN)
    assert bench.report("o1", "o2", "o3") == [
        accepted("o1", 1 / 2, children=("o2",)),
        accepted("o2", 1 / 4, via("o1"), children=("o3",)),
        accepted("o3", 1 / 4, via("o2")),
    ]
    assert bench.upload("o3", 1 / 4) == [Refused("c1", "o3", "Update for round 1 was not expected")]
    assert finishes(bench.upload("o1", 7 / 8))
    assert bench.mean() == [7 / 8]


def test_no_verdict_is_given_until_the_tree_is_rebuilt_without_a_rejected_relay():
    bench = Bench(relays=CHAIN)
    bench.report("o1", quality=0.1)
    assert bench.report("o2", "o3") == [Send(AUCTIONEER, Regroup(1, ("o2", "o3"), True, 1))]
    assert bench.regroup({"o3": via("o2")}, attempt=1) == [
        rejected("o1"),
        accepted("o2", 0.5, children=("o3",)),
        accepted("o3", 0.5, via("o2")),
    ]
    assert bench.regroup({}, attempt=1) == []


def test_a_second_loss_while_regrouping_makes_the_first_answer_stale():
    bench = Bench(relays=CHAIN)
    bench.report("o1", "o2", "o3")
    assert bench.handle(Lost("o2", "broken")) == [
        *dropped("o2", "broken"),
        Send(AUCTIONEER, Regroup(1, ("o1", "o3"), True, 2)),
    ]
    assert bench.handle(Lost("o1", "broken")) == [
        *dropped("o1", "broken"),
        Send(AUCTIONEER, Regroup(1, ("o3",), True, 3)),
    ]
    assert bench.regroup({"o3": via("o1")}, attempt=2) == []
    assert bench.regroup({}, attempt=3) == [accepted("o3", 1, attempt=3)]


def test_a_lost_child_whose_branch_has_arrived_changes_nothing():
    bench = Bench(relays={"o2": via("o1")})
    bench.report("o1", "o2", "o3")
    bench.upload("o1", 3 / 4)
    assert bench.handle(Lost("o2", "broken")) == []
    assert finishes(bench.upload("o3", 1 / 4))
    assert list(bench.federation.delivered) == ["o1", "o2", "o3"]


def test_a_stuck_tree_is_replaced_once_by_direct_uploads():
    bench = Bench(relays=CHAIN)
    bench.report("o1", "o2", "o3")
    direct = Send(AUCTIONEER, Regroup(1, ("o1", "o2", "o3"), False, 2))
    assert bench.receive("o3", Stuck(1, attempt=1)) == [direct]
    assert bench.receive("o2", Stuck(1, attempt=1)) == []
    assert bench.regroup({}, attempt=2) == [
        accepted("o1", 1 / 2, attempt=2),
        accepted("o2", 1 / 4, attempt=2),
        accepted("o3", 1 / 4, attempt=2),
    ]
    assert bench.receive("o2", Stuck(1, attempt=2)) == []


def test_at_the_deadline_a_tree_drops_nobody_until_each_has_tried_alone():
    bench = Bench(DEADLINE, relays=CHAIN)
    timer = one(Wake, bench.report("o1", "o2", "o3"))
    direct = Send(AUCTIONEER, Regroup(1, ("o1", "o2", "o3"), False, 2))
    assert bench.handle(Woken(timer.alarm)) == [direct]
    timer = one(Wake, bench.regroup({}, attempt=2))
    bench.upload("o2", 1 / 4, attempt=2)
    bench.upload("o3", 1 / 4, attempt=2)
    assert bench.handle(Woken(timer.alarm))[:-1] == [
        *dropped("o1", LATE),
        accepted("o2", 0.5, attempt=3),
        accepted("o3", 0.5, attempt=3),
    ]
