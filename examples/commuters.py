"""Devices: phones on fading links, beside wired owners. The traces are made up, not measured.

python examples/commuters.py
"""

import math
from pathlib import Path

import flowbid

folder = Path("made-up-traces")
folder.mkdir(exist_ok=True)
for peak in 2, 8, 20:  # Mbit/s; each has a tunnel of 13 seconds in every minute
    rates = (max(peak * (0.8 + math.cos(second * math.tau / 60)) / 1.8, 0) for second in range(60))
    rows = (f"{second} {rate:.2f}\n" for second, rate in enumerate(rates))
    (folder / f"train-{peak}.txt").write_text("".join(rows))

population = {
    "phones": {"count": 9, "trace": str(folder), "delay": "20ms", "online": "80%", "spell": "1min"},
    "offices": {"count": 3, "bandwidth": "50Mbit"},
}
scenario = {"population": population, "data": {"samples": 100}, "training": {"rounds": 8}}
run = flowbid.run(scenario, {"market.required_samples": 400}, simulate=True, quiet=True)
print(run.rounds[["round", "bids", "winners", "dropped", "accuracy", "clock_seconds"]])
