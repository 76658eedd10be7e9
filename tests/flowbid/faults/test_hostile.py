"""Agents in the simulator, with messages among them that no honest peer would send."""

import contextlib
import math
import random

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from flowbid.backends.driver import Driver
from flowbid.backends.simulator import Simulator
from flowbid.results import Results
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core import wire
from flowbid_core.agents import Received
from flowbid_core.events import Refused
from flowbid_core.messages import AUCTIONEER, GlobalModel, Message, Stuck, Trained, Update

TINY = "data={owners: 6, samples: 32, validation: 50}", "training={epochs: 1, rounds: 2}"
REVERSE = *TINY, "market={required_samples: 160, reject_below_sigma: null}"
FORWARD = *TINY, "market={kind: forward, warmup_sessions: 1, sessions: 1, bidders: [const, rand]}"
NAN = np.float32("nan").tobytes()
BAD_VALUES = [
    *(None, True, 0, 1, 2, -1, 2**31, 2**63 - 1, -(2**63), math.nan, math.inf, -1.0, 1e300),
    *("", "o1", "o2", "c1", "nobody", AUCTIONEER, b"", b"abc", NAN, NAN * 9, [], ["o1"], {}),
]


def run_with(changes, tamper):
    """`tamper(sender, to, message)` returns what arrives in its place, as such triples."""
    experiment = resolve(loader.load("small", changes))
    refusals = []
    results = Results(experiment.opening("simulator"))

    def sink(report):
        results.add(report)
        if isinstance(report, Refused):
            refusals.append(report)

    with contextlib.closing(Simulator(experiment, sink, {})) as simulator:
        schedule = simulator._world._schedule

        def tap(at, name, sender, happening):
            if not isinstance(happening, Received):
                schedule(at, name, sender, happening)
                return
            for source, to, message in tamper(sender, name, happening.message):
                schedule(at, to, source, Received(source, message))

        simulator._world._schedule = tap
        Driver(experiment, simulator, results).finish()
    return results, refusals


def outcome(results):
    return [(part.booked.payments, part.model.score) for part in results.parts]


@pytest.mark.parametrize("changes", [(*REVERSE, "network.overlay=tree"), FORWARD])
def test_a_replay_of_every_message_is_refused_and_changes_nothing(changes):
    clean, none = run_with(changes, lambda *sent: [sent])
    replayed, refusals = run_with(changes, lambda *sent: [sent, sent])
    assert outcome(replayed) == outcome(clean)
    assert none == []
    refused = {refusal.reason.split()[0] for refusal in refusals}
    assert refused >= {"GlobalModel", "Trained", "Verdict", "Update", "Result", "Receipt"}


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        (Trained, {"peaks": NAN * 6}, "has weights that are not finite"),
        (Trained, {"peaks": b"12345678"}, "is for a model of another shape"),
        (Trained, {"quality": math.nan}, "has figures that cannot be true"),
        (Trained, {"quality": 7.0}, "has figures that cannot be true"),
        (Update, {"integers": bytes(10**6)}, "is for a model of another shape"),
        (Update, {"integers": b"odd"}, "is for a model of another shape"),
    ],
)
def test_a_winner_that_sends_nonsense_is_dropped_and_unpaid(kind, changes, reason):
    def tamper(sender, to, message):
        corrupt = sender == "o1" and isinstance(message, kind)
        return [(sender, to, replace(message, **changes) if corrupt else message)]

    results, refusals = run_with(
        (*REVERSE, "market.required_samples=192", "training.rounds=1"), tamper
    )
    (part,) = results.parts
    assert (part.dropped, part.booked.payments["o1"], part.accepted) == (["o1"], 0, 5)
    assert (refusals[0].sender, reason in refusals[0].reason) == ("o1", True)
    assert part.model.score.accuracy > 0.1


def test_a_child_that_sends_nonsense_is_found_and_its_relay_is_paid():
    liars, stuck = [], []

    def tamper(sender, to, message):
        if isinstance(message, Stuck):
            stuck.append(sender)
        if isinstance(message, Update) and not liars and to != "c1":
            liars.append(sender)
        corrupt = isinstance(message, Update) and sender in liars
        return [(sender, to, replace(message, integers=b"odd") if corrupt else message)]

    results, _ = run_with((*REVERSE, "network.overlay=tree", "training.rounds=1"), tamper)
    assert results.parts[0].dropped == liars
    assert all(results.parts[0].booked.payments[relay] > 0 for relay in stuck)
    assert stuck


@pytest.mark.parametrize("corrupt", [lambda w: w[:-4], lambda w: NAN + w[4:]], ids=["short", "NaN"])
def test_an_owner_refuses_a_model_that_cannot_be_one(corrupt):
    def tamper(sender, to, message):
        if isinstance(message, GlobalModel):
            message = replace(message, weights=corrupt(message.weights))
        return [(sender, to, message)]

    results, refusals = run_with((*REVERSE, "training.deadline=1s", "training.rounds=1"), tamper)
    assert {refusal.host for refusal in refusals} == set(results.parts[0].dropped)
    assert len(refusals) == 5


def mutated(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.95:
        key = rng.choice([key for key in value if key != "type"] or ["type"])
        return value | {key: mutated(value[key], rng)}
    if isinstance(value, list | tuple) and value and rng.random() < 0.7:
        return [mutated(value[0], rng), *value[1:]]
    return rng.choice(BAD_VALUES)


def fuzz(seed):
    """One owner, and a consumer to that owner, add corrupt copies of whatever anyone has sent."""
    rng, seen = random.Random(seed), []
    overlay = rng.choice(["star", "multicast", "tree"])
    market = FORWARD if overlay != "tree" and rng.random() < 0.5 else REVERSE
    ways = [("o1", to) for to in (AUCTIONEER, "c1", "o2", "o3")] + [("c1", "o1")]

    def tamper(*sent):
        seen.append(sent[2])
        extra = []
        for _ in range(rng.choice([0, 0, 1, 6])):
            message = rng.choice([sent[2], rng.choice(seen)])
            plain = msgspec.to_builtins(message, builtin_types=[bytes])
            frame = wire.encode(mutated(plain, rng) if rng.random() < 0.8 else plain)
            with contextlib.suppress(wire.ProtocolError):
                own = sent[:2] if sent[:2] in ways and rng.random() < 0.7 else rng.choice(ways)
                extra.append((*own, wire.decode(wire.body_of(frame), Message)))
        return rng.sample([sent, *extra], len(extra) + 1)

    bits = f"training.bits={rng.choice([32, 8])}"
    return run_with((*market, f"network.overlay={overlay}", "training.deadline=2s", bits), tamper)


@pytest.mark.parametrize("seed", range(4))
def test_no_corrupt_message_stops_a_run(seed):
    results, refusals = fuzz(seed)
    assert results.complete
    assert refusals
    assert all(math.isfinite(part.paid) for part in results.parts)
