"""Random fault schedules, and an audit of the runs that have them.

python -m tests.chaos [--simulate] FIRST_SEED LAST_SEED
"""

import argparse
import hashlib
import json
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from fl_nodes.aggregation.codec import rounding_seed
from fl_nodes.aggregation.mean import Summed
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError
from tests.harness import Flowbid

ROUNDS = 5
OWNERS = [f"o{number}" for number in range(1, 10)]
ROUND_MILLISECONDS = {"star": 850, "multicast": 500, "tree": 280}  # without faults
FORWARD = {"kind": "forward", "warmup_sessions": 1, "sessions": 2, "bidders": ["const", "rand"]}


def scenario_of(seed, file):
    """Write a scenario with as many of twelve random faults as leave the consumers in reach."""
    rng = random.Random(seed)
    forward = rng.random() < 0.3
    overlay = rng.choice(
        ["star", "multicast"] if forward else ["star", "multicast", "tree", "tree"]
    )
    scenario = {
        "seed": seed,
        "network": {
            "topology": rng.choice(["topozoo/Abilene", "gabriel/5/0", "gabriel/10/0"]),
            "overlay": overlay,
            "planner": rng.choice(["shortest", "shortest", "capacity", "rerouting"]),
        },
        "data": {"owners": len(OWNERS), "samples": 64, "validation": 100},
        "training": {
            "rounds": 2 if forward else ROUNDS,
            "epochs": 1,
            "deadline": rng.choice([None, "1s"]),
        },
        "market": FORWARD if forward else {"required_samples": 6 * 64},
        "timeouts": {"round": "2min"},
        "events": [],
    }

    def resolved():
        file.write_text(json.dumps(scenario))
        return resolve(loader.load(str(file), ()))

    network = resolved().network
    for _ in range(12):
        kept = scenario["events"]
        scenario["events"] = kept + draw_faults(rng, network, overlay)
        try:
            resolved()
        except InputError:
            scenario["events"] = kept
    return resolved()


def draw_faults(rng, network, overlay):
    """Return a fault, and often its undoing, at moments that range over whole rounds."""
    link = rng.choice([[link.a, link.b] for link in network.links])
    switch, owner = rng.choice(list(network.switches)), rng.choice(OWNERS)
    stall = f"{rng.choice([200, 1500, 2500])}ms"
    faults = rng.choice(
        [
            [{"link_down": link}, {"link_up": link}],
            [{"link_down": link}, {"link_up": link}],
            [{"switch_down": switch}, {"switch_up": switch}],
            [{"link_slow": link, "bandwidth": rate} for rate in ("30Mbit", "unlimited")],
            [{"crash": owner}, {"join": owner}],
            [{"crash_winners": 1}],
            [{"leave": owner}, {"join": owner}],
            [{"straggle_winners": rng.randint(1, 2), "by": stall}],
            [{"straggle": owner, "by": stall}],
            [{"restart": "controller"}],
        ]
    )[: rng.choice([1, 2, 2])]
    moments = sorted(
        (rng.randint(1, ROUNDS), rng.randint(0, ROUND_MILLISECONDS[overlay])) for _ in faults
    )
    return [
        {"round": round, "after": f"{after}ms", **fault}
        for (round, after), fault in zip(moments, faults, strict=True)
    ]


def audit_books(run):
    """Every payment is booked once, to a winner that delivered, and shows in its owner's books."""
    booked = run.events("PaymentsBooked")
    assert len(booked) == len(run.rows("rounds"))
    assert max(Counter((e["round"], o) for e in booked for o in e["payments"]).values() or [1]) == 1
    ledger = {(e["round"], o): paid for e in booked for o, paid in e["payments"].items() if paid}
    delivered = {(e["round"], o) for e in run.events("ModelAggregated") for o in e["delivered"]}
    assert ledger.keys() <= delivered
    heard = [((e["round"], e["owner"]), e["payment"]) for e in run.events("OwnerSettled")]
    assert len(heard) == len(dict(heard))
    assert all(paid == ledger.get(key, 0) for key, paid in heard)
    books = {(int(row["round"]), row["owner"]): float(row["payment"]) for row in run.rows("owners")}
    assert {key: paid for key, paid in books.items() if paid} == ledger
    assert sum(float(row["paid"]) for row in run.rows("rounds")) == pytest.approx(
        sum(ledger.values())
    )


def audit_model(run, experiment):
    """The model is, bit for bit, what the accepted updates give when each is added once."""
    workload = experiment.agent_factory().workload
    codec = workload.codec
    weights = workload.fresh("c1")
    void = {event["round"] for event in run.events("Incident") if event["kind"] == "no_quorum"}
    for judged in run.events("ModelsJudged"):
        round, bids = judged["round"], [o["bid"] for o in judged["outcomes"] if o["accepted"]]
        if round in void or not bids:
            continue
        samples = {bid["owner"]: bid["samples"] for bid in bids}
        updates = {
            owner: workload.train(owner, workload.trainer(owner), round, weights, workload.task)[0]
            for owner in samples
        }
        total = Summed(codec, samples, {o: codec.peaks(updates[o]) for o in samples})
        for owner, update in updates.items():
            seed = rounding_seed(workload.seed, owner, round)
            total.add(owner, 0, codec.encode(update, total.factors[owner], seed))
        weights = weights + total.mean()
    assert hashlib.sha256(workload.score(weights).file).hexdigest() == run.consumer["model_sha256"]


def audit_rules(run, simulated):
    """The switches hold the controller's rules and no other, and those join the last winners."""
    listed = run.out[run.out.index("> flows") :]
    rules = re.findall(r"^ +[0-3] +(c\d+ )?.*", listed, re.MULTILINE)
    last = run.events("PaymentsBooked")[-len(run.consumers) :]
    joined = re.findall(r"^ +[23] +(c\d+) .* from (\w+) to (\w+) ", listed, re.MULTILINE)
    members = {e["consumer"]: {e["consumer"], *e["payments"]} for e in last}
    assert rules
    assert all({a, b} <= members[overlay] for overlay, a, b in joined)
    if not simulated:
        assert "missing" not in listed
        assert listed.count("cookie=") == len(rules)


def run_and_audit(flowbid, seed, simulated):
    """Run a seed's schedule and audit it. Return its incidents."""
    file = flowbid.folder / f"{seed}.yaml"
    experiment = scenario_of(seed, file)
    typed = "continue\nflows\n" if simulated else "continue\nsh sleep 3\nflows\ndpctl dump-flows\n"
    backend = ["--simulate"] if simulated else []
    run = flowbid.run("--cli", *backend, scenario=file, typed=typed).ok()
    assert run.summary["status"] == "completed"
    audit_books(run)
    audit_rules(run, simulated)
    if experiment.scenario.market.kind == "reverse":
        audit_model(run, experiment)
    return Counter(run.summary["incidents"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("seeds", type=int, nargs=2)
    given = parser.parse_args()
    incidents = Counter()
    command = Flowbid(Path(tempfile.mkdtemp(prefix="chaos-")))  # kept, to look into a failure
    print("Runs are in", command.folder)
    for number in range(given.seeds[0], given.seeds[1] + 1):
        print(number, end=" ", flush=True)
        incidents += run_and_audit(command, number, given.simulate)
    print("\nAll passed, with these incidents:", dict(incidents.most_common()))
