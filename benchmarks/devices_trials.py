"""The settings that benchmarks/devices.py tries. No rival has fewer than ours.

Each method's first trial trains as the scenario says. In the others, every method may choose its
hires, epochs and learning rate, and the server's momentum and step.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

OURS, FEDBUFF, OORT = "contribution", "FedBuff", "Oort"


class Trial(NamedTuple):
    method: str
    title: str
    changes: tuple[str, ...]


class Hiring(NamedTuple):
    title: str
    schedule: Mapping[str, object]
    samples: int = 1


def sync(samples: int) -> Hiring:
    return Hiring(f"{samples:,} samples", {"use": "sync"}, samples)


def first(k: int, hire: float = 1.0) -> Hiring:
    return Hiring(f"first {k}, hire {hire:g}", {"use": "first-k", "k": k, "hire": hire})


def buffered(buffer: int, concurrency: int) -> Hiring:
    schedule = {"use": "fedbuff", "buffer": buffer, "concurrency": concurrency}
    return Hiring(f"buffer {buffer}, {concurrency} at once", schedule)


def trial(method: str, hiring: Hiring, **tuned: float) -> Trial:
    """What `tuned` has beyond `epochs`, `rate`, `momentum` and `step` is for the mechanism."""
    title = ", ".join([hiring.title, *(f"{name} {value:g}" for name, value in tuned.items())])
    server = {"momentum": tuned.pop("momentum", 0), "learning_rate": tuned.pop("step", 1)}
    settings = {
        "training.schedule": hiring.schedule,
        "training.epochs": tuned.pop("epochs", None),
        "training.learning_rate": tuned.pop("rate", None),
        "training.aggregator": {"use": "fedavgm", **server},
        "market.required_samples": hiring.samples,
    }
    use = method.lower() if method in (OURS, OORT) else "random"
    settings["market.mechanism"] = {"use": use, "payment": "bid", **tuned}
    changes = (f"{key}={json.dumps(x)}" for key, x in settings.items() if x is not None)
    return Trial(method, title, tuple(changes))


_SYNC, _NO_BARRIER = "random, sync", "random, no barrier"
_ALL = [
    trial(_SYNC, sync(1250)),
    trial(_SYNC, sync(1250), epochs=10, rate=0.15),
    trial(_SYNC, sync(2400), epochs=10, rate=0.15, momentum=0.4),
    trial(_SYNC, sync(2400), epochs=6, rate=0.15, momentum=0.4),
    trial(_NO_BARRIER, first(5)),
    trial(_NO_BARRIER, first(5), epochs=10, rate=0.15),
    trial(_NO_BARRIER, first(10), epochs=10, rate=0.15, momentum=0.4),
    trial(_NO_BARRIER, first(10), epochs=6, rate=0.15, momentum=0.4),
    trial(FEDBUFF, buffered(10, 20)),
    trial(FEDBUFF, buffered(10, 30), epochs=10, rate=0.15),
    trial(FEDBUFF, buffered(10, 50), epochs=10, rate=0.15, step=0.7),
    trial(FEDBUFF, buffered(10, 20), epochs=10, rate=0.1),
    trial(FEDBUFF, buffered(5, 35), epochs=10, rate=0.15, step=0.6),
    trial(FEDBUFF, buffered(15, 70), epochs=10, rate=0.15, step=0.8),
    trial(OORT, first(10, 1.3)),
    trial(OORT, first(10, 1.3), epochs=10, rate=0.15, momentum=0.4),
    trial(OORT, first(10, 1.3), epochs=10, rate=0.15, momentum=0.4, percentile=15),
    trial(OORT, first(10, 1.3), epochs=6, rate=0.15, momentum=0.4, percentile=15),
    trial(OORT, first(12, 1.3), epochs=10, rate=0.1, momentum=0.5, percentile=20),
    trial(OORT, first(8, 1.3), epochs=8, rate=0.15, momentum=0.4),
    trial(OURS, buffered(5, 12)),
    trial(OURS, buffered(5, 20), epochs=10, rate=0.15, step=0.6),
    trial(OURS, first(10, 1.1), epochs=10, rate=0.15, momentum=0.4),
    trial(OURS, first(10, 1.3), epochs=6, rate=0.15, momentum=0.4),
    trial(OURS, buffered(5, 18), epochs=10, rate=0.15, step=0.6, thrift=1.5),
    trial(OURS, first(10, 1.2), epochs=10, rate=0.15, momentum=0.4, haste=2, thrift=0.25),
]
TRIALS = {one.method: [other for other in _ALL if other.method == one.method] for one in _ALL}
