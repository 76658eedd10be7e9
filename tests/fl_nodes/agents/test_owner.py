"""An owner as the scenario builds it, fed one input at a time.

Its update is a quarter for every weight, so a factor of 400 makes each integer 100.
"""

import math
from unittest.mock import ANY

import numpy as np
import pytest

from bidding.reverse.messages import Answer, Call, Requirements
from flowbid_core.agents import Compute, Disconnect, Lost, Received, Send, Start, Wake, Woken
from flowbid_core.events import OwnerSettled, Refused, WorkBegun
from flowbid_core.messages import (
    AUCTIONEER,
    Busy,
    GlobalModel,
    Join,
    Receipt,
    Rejoin,
    Relay,
    Result,
    Stuck,
    Trained,
    Update,
    Verdict,
)
from flowbid_core.notices import Checkpoint
from tests.fl_nodes.agents.scenario import SIZE, all_of, factory_with, integers, one, per_tensor
from tests.harness import ROOT

SCENARIO = (
    f"training={{epochs: 1, trainer: '{ROOT}/tests/fl_nodes/agents/add_quarter.py:AddQuarter'}}",
    "market.costs={per_sample: 0.5, frequency_ghz: 2, cycles_per_bit: 10000, per_joule: 10}",
)
TRUTHFUL = "market.strategy=truthful"
FORWARD = "market={kind: forward}"
# 32 samples of 6,272 bits take 2,007,040,000 cycles.
SECONDS = 1.00352  # at 2 GHz
JOULES = 0.802816  # times 1e-28 and the square of 2 GHz
COST = 32 * 0.5 + 10 * JOULES
ZEROS = bytes(4 * SIZE)
VIA_O2 = Relay("o2", piece_bytes=2**18, pace=5000)


class Bench:
    """Each method returns the actions of the owner o1."""

    def __init__(self, *changes, checkpoint=None):
        factory = factory_with(*SCENARIO, TRUTHFUL, *changes)
        self.task = factory.workload.task
        self.owner = factory.agent("o1", checkpoint)
        self.started = self.handle(Start())

    def handle(self, happened, now=10.0):
        return list(self.owner.handle(happened, now))

    def receive(self, sender, message):
        return self.handle(Received(sender, message))

    def call(self, round=1):
        requirements = Requirements(round, 64, None, None, self.task)
        return self.receive(AUCTIONEER, Call(round, "c1", requirements, {}))

    def model(self, round=1, sender="c1", weights=ZEROS):
        """The download takes half a second."""
        return self.receive(sender, GlobalModel(round, self.task, weights, b"", sent_at=9.5))

    def compute(self, actions):
        return self.handle(one(Compute, actions).run())

    def trained(self):
        self.call()
        self.compute(self.model())
        return self

    def accept(self, relay=None, children=(), attempt=1, factor=400, sender="c1"):
        return self.receive(sender, Verdict(1, per_tensor(factor), relay, children, attempt))

    def piece(self, child, value, start=0, count=SIZE, attempt=1):
        return self.receive(child, Update(1, start, integers(value, count), attempt))

    def settle(self, payment, won=True, round=1):
        return self.receive(AUCTIONEER, Result(round, won, payment > 0, payment))


def uploaded(actions):
    """Return each piece's receiver, attempt, start and length, and the values in it."""
    pieces = []
    for send in actions:
        update = send.message
        values = np.frombuffer(update.integers, "<i4")
        pieces.append((send.to, update.attempt, update.start, len(values), set(values.tolist())))
    return pieces


def refusal(sender, reason):
    return [Refused("o1", sender, reason)]


def test_a_won_round_from_the_bid_to_the_books():
    bench = Bench()
    assert bench.started == [Send(AUCTIONEER, Join(0))]
    (answer,) = bench.call()
    bid = answer.message.bid
    assert (answer.to, bid.owner, bid.samples) == (AUCTIONEER, "o1", 32)
    assert bid.price == pytest.approx(COST)

    actions = bench.model()
    assert one(Compute, actions).modelled_seconds == pytest.approx(SECONDS)
    assert one(WorkBegun, actions).books.profit == pytest.approx(-COST)
    (report,) = bench.compute(actions)
    assert (report.to, report.message.peaks) == ("c1", per_tensor(0.25))
    assert report.message.download_seconds == 0.5
    assert uploaded(bench.accept()) == [("c1", 1, 0, SIZE, {100})]

    disconnect, books, checkpoint, receipt = bench.settle(30)
    assert (disconnect, checkpoint.host) == (Disconnect("c1"), "o1")
    assert receipt == Send(AUCTIONEER, Receipt(1))
    assert (books.payment, books.profit, books.joules, books.compute_seconds) == pytest.approx(
        (30, 30 - COST, JOULES, SECONDS)
    )


def test_a_loser_spends_nothing():
    bench = Bench()
    bench.call()
    books = one(OwnerSettled, bench.settle(0, won=False))
    assert (books.won, books.profit, books.joules, books.compute_seconds) == (False, 0, 0, 0)
    assert books.cost == pytest.approx(COST)


def test_a_rejected_winner_uploads_nothing_and_bears_its_cost():
    bench = Bench().trained()
    rejection = Verdict(1, None, None, ())
    assert bench.receive("c1", rejection) == []
    assert one(OwnerSettled, bench.settle(0)).profit == pytest.approx(-COST)
    assert bench.receive("c1", rejection) == [], "the result may overtake it"


def test_it_trains_only_for_a_round_in_which_it_bid():
    bench = Bench()
    assert bench.model() == refusal("c1", "GlobalModel for round 1 was not expected")
    bench.call()
    assert bench.model(round=2) == refusal("c1", "GlobalModel for round 2 was not expected")
    assert all_of(Compute, bench.model())


def test_nothing_is_done_twice():
    bench = Bench().trained()
    assert bench.call() == refusal(AUCTIONEER, "Call for round 1 was not expected")
    assert bench.model() == refusal("c1", "GlobalModel for round 1 was not expected")
    assert len(bench.accept()) == 1
    assert bench.accept() == refusal("c1", "Verdict for round 1 was not expected")
    assert all_of(OwnerSettled, bench.settle(30))
    assert bench.settle(30) == refusal(AUCTIONEER, "Result for round 1 came too late")
    assert bench.accept(attempt=2) == refusal("c1", "Verdict for round 1 came too late")


def test_only_the_auctioneer_pays_and_only_its_consumer_gives_a_verdict():
    bench = Bench().trained()
    payment = Result(1, won=True, accepted=True, payment=99)
    assert bench.receive("c1", payment) == refusal("c1", "Result for round 1 was not expected")
    assert bench.accept(sender="o2") == refusal("o2", "Verdict for round 1 was not expected")
    assert uploaded(bench.accept()) == [("c1", 1, 0, SIZE, {100})]


@pytest.mark.parametrize("weights", [ZEROS[4:], b"\0\0\xc0\x7f" + ZEROS[4:]], ids=["short", "NaN"])
def test_an_impossible_model_is_refused(weights):
    bench = Bench()
    bench.call()
    reason = "GlobalModel for round 1 has weights of another shape, or not finite"
    assert bench.model(weights=weights) == [*refusal("c1", reason), Disconnect("c1")]


def test_a_verdict_is_refused_before_training_has_ended_or_with_impossible_factors():
    bench = Bench()
    bench.call()
    training = bench.model()
    unexpected = refusal("c1", "Verdict for round 1 was not expected")
    assert bench.accept() == unexpected
    bench.compute(training)
    assert bench.receive("c1", Verdict(1, bytes(4), None, ())) == unexpected
    infinite = refusal("c1", "Verdict for round 1 has factors that are not finite")
    assert bench.accept(factor=math.inf) == infinite


def test_training_that_outlasts_its_round_is_not_reported():
    bench = Bench()
    bench.call()
    training = bench.model()
    disconnect, answer = bench.call(round=4)
    assert (disconnect, type(answer.message)) == (Disconnect("c1"), Answer)
    assert bench.compute(training) == []


def test_pieces_to_a_relay_start_small_and_grow_to_its_size():
    actions = Bench().trained().accept(VIA_O2)
    # 14,000 bytes and all that went before, but at most 262,144. An integer has four.
    lengths = [3500, 7000, 14000, 28000, 56000, 65536, 25174]
    starts = [0, 3500, 10500, 24500, 52500, 108500, 174036]
    assert uploaded(actions) == [
        ("o2", 1, start, length, {100}) for start, length in zip(starts, lengths, strict=True)
    ]
    assert {send.pace for send in actions} == {5000}


def test_a_relay_passes_on_as_much_of_the_sum_as_all_its_children_have_sent():
    bench = Bench().trained()
    assert bench.piece("o3", 20, count=50) == [], "a child may get its verdict first"
    assert bench.accept(children=("o3", "o4")) == []
    assert uploaded(bench.piece("o4", 3)) == [("c1", 1, 0, 50, {123})]
    rest = SIZE - 50
    assert uploaded(bench.piece("o3", -40, 50, rest)) == [("c1", 1, 50, rest, {63})]
    assert bench.piece("o4", 3) == refusal("o4", "Update for round 1 was not expected")
    assert {disconnect.peer for disconnect in all_of(Disconnect, bench.settle(30))} == {
        "c1",
        "o3",
        "o4",
    }


def test_a_relay_adds_nothing_from_an_owner_that_is_not_its_child():
    bench = Bench().trained()
    bench.piece("o4", 1000)
    unexpected = refusal("o4", "Update for round 1 was not expected")
    assert bench.accept(children=("o3",)) == unexpected
    assert bench.piece("o4", 1000) == unexpected
    assert uploaded(bench.piece("o3", 1)) == [("c1", 1, 0, SIZE, {101})]


def test_a_relay_tells_the_consumer_of_a_child_that_skips_a_piece():
    bench = Bench().trained()
    bench.accept(children=("o3",))
    assert bench.piece("o3", 1, start=50, count=50) == [
        *refusal("o3", "Update for round 1 does not fit what came before"),
        Send("c1", Stuck(1, attempt=1)),
    ]


def test_a_new_attempt_starts_from_its_own_update_alone():
    bench = Bench().trained()
    bench.accept(children=("o3",))
    assert uploaded(bench.piece("o3", 20, count=50)) == [("c1", 1, 0, 50, {120})]
    assert bench.piece("o4", 5, attempt=2) == []
    again = bench.accept(children=("o4",), attempt=2, factor=800)
    assert uploaded(again) == [("c1", 2, 0, SIZE, {205})]
    assert bench.piece("o3", 20, start=50, count=50) == []


def test_a_lost_relay_is_reported_after_a_second_unless_a_new_verdict_has_come():
    bench = Bench().trained()
    bench.accept(VIA_O2)
    assert bench.handle(Lost("o3", "broken")) == []
    (timer,) = bench.handle(Lost("o2", "broken"))
    assert timer.seconds == 1
    assert bench.handle(Woken(timer.alarm)) == [Send("c1", Stuck(1, attempt=1))]
    bench.accept(attempt=2)
    assert bench.handle(Woken(timer.alarm)) == []
    assert bench.handle(Lost("c1", "broken")) == []


def test_it_says_that_it_is_busy_while_the_emulator_is_slower_than_its_modelled_speed():
    bench = Bench("training.deadline=6s")
    bench.call()
    actions = bench.model()
    due = one(Wake, actions)
    assert due.seconds == pytest.approx(SECONDS)
    busy, again = bench.handle(Woken(due.alarm))
    assert (busy, again.seconds) == (Send("c1", Busy(1)), 2)
    assert isinstance(one(Send, bench.compute(actions)).message, Trained)
    assert bench.handle(Woken(again.alarm)) == []


def test_a_report_that_may_miss_the_deadline_waits_for_the_modelled_time():
    bench = Bench("training.deadline=2s")  # under two downloads and the training
    bench.call()
    actions = bench.model()
    timers = all_of(Wake, actions)
    assert [timer.seconds for timer in timers] == pytest.approx([SECONDS, SECONDS])
    assert bench.compute(actions) == []
    (report,) = (action for timer in timers for action in bench.handle(Woken(timer.alarm)))
    assert (report.to, report.message.peaks) == ("c1", per_tensor(0.25))


def test_after_the_controller_restarts_it_sends_again_just_what_was_missed():
    bench = Bench()
    (answer,) = bench.call()
    (timer,) = bench.handle(Lost(AUCTIONEER, "broken"), now=20.0)
    greeting = Send(AUCTIONEER, Rejoin(0, received=1, started_at=10.0))
    assert bench.handle(Woken(timer.alarm), now=21.0) == [greeting]
    assert all_of(Send, bench.compute(bench.model()))[0].to == "c1", "training goes on meanwhile"
    assert bench.receive(AUCTIONEER, Rejoin(0, received=1)) == [answer]
    assert bench.settle(30)[-1] == Send(AUCTIONEER, Receipt(1))


def test_a_checkpoint_resumes_after_its_round():
    checkpoint = one(Checkpoint, Bench().trained().settle(30)).state
    bench = Bench(checkpoint=checkpoint)
    assert bench.call(round=1) == refusal(AUCTIONEER, "Call for round 1 came too late")
    assert one(Send, bench.call(round=2)).message.bid.price == pytest.approx(COST)


def test_in_a_forward_market_it_trains_uncalled_for_the_last_consumer_that_reaches_it():
    bench = Bench(FORWARD)
    (listing,) = bench.started
    assert (listing.message.samples, len(listing.message.label_mix)) == (32, 10)
    first = bench.model(sender="c1")
    second = bench.model(sender="c2")
    assert bench.compute(first) == []
    report = Trained(1, None, per_tensor(0.25), 0.5, training_seconds=ANY)
    assert bench.compute(second) == [Send("c2", report)]
    assert bench.accept(sender="c1") == refusal("c1", "Verdict for round 1 was not expected")
    assert {disconnect.peer for disconnect in all_of(Disconnect, bench.settle(5))} == {"c1", "c2"}
