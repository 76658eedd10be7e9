"""Times each round from its last bid to its overlay's last barrier reply. Needs tshark.

python benchmarks/barrier.py SCENARIO [KEY.PATH=VALUE]...

Both moments are read from packet captures of a reverse market in Mininet, so the time includes
clearing the auction, planning the overlay and installing it.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from flowbid_core.transport.peers import AUCTION_PORT

FLOWBID = Path(sys.executable).with_name("flowbid")
FLOW_MOD, STATISTICS_REQUEST, BARRIER_REPLY = 14, 18, 21


def times(capture: Path, shown: str) -> list[float]:
    command = ["tshark", "-r", str(capture), "-Y", shown, "-Tfields", "-eframe.time_epoch"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return [float(time) for time in done.stdout.split()]


def delays(captures: Path) -> Iterator[float]:
    """Yield a time for each round that changed a rule. A round ends as the counters are read."""
    (link,) = captures.glob("auctioneer-*.pcap")
    bids = times(link, f'tcp.dstport == {AUCTION_PORT} && frame contains "Answer"')
    mods, readings, replies = (
        times(captures / "openflow.pcap", f"openflow_v4.type == {kind}")
        for kind in (FLOW_MOD, STATISTICS_REQUEST, BARRIER_REPLY)
    )
    for start, end in itertools.pairwise(readings):
        last_bid = max((time for time in bids if start < time < end), default=None)
        if last_bid and any(last_bid < time < end for time in mods):
            yield max(time for time in replies if time < end) - last_bid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_args()
    settings = *arguments.settings, "network.capture=[openflow, auctioneer]"
    with tempfile.TemporaryDirectory() as out:
        command = [str(FLOWBID), "run", arguments.scenario, "--out", out, "--no-report"]
        command += (f"--set={setting}" for setting in settings)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rounds = [1000 * seconds for seconds in delays(Path(out, "capture"))]
    print("Rounds, ms:", *(f"{ms:.0f}" for ms in rounds))
    print(f"Median: {statistics.median(rounds):.0f} ms")


if __name__ == "__main__":
    main()
