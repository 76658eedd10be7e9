"""How long traffic stops when a link of its route fails, in Mininet.

python benchmarks/recovery.py [--failures N]

An owner sends its consumer a byte every 2 ms, by UDP and by TCP, and the consumer notes the longest
gap in each. Meanwhile the stock `link` command fails the first core link of the owner's route:
between rounds, and then while rounds are running.
"""

import argparse
import contextlib
import re
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

FLOWBID = Path(sys.executable).with_name("flowbid")
PORT, PROBE_SECONDS = 5001, 1.2
SCENARIO = "data.owners=10", "market.required_samples=5000", "training.rounds=10000"


def send(address: str) -> None:
    with (
        socket.create_connection((address, PORT)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        until = time.monotonic() + PROBE_SECONDS
        while time.monotonic() < until:
            udp.sendto(b"x", (address, PORT))
            tcp.send(b"x")
            time.sleep(0.002)


def receive() -> None:
    """Print the longest gaps of each probe, in milliseconds."""
    with socket.create_server(("", PORT)) as server, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("", PORT))
        while True:
            with server.accept()[0] as tcp:
                last, gaps = dict.fromkeys((udp, tcp), time.monotonic()), {udp: 0.0, tcp: 0.0}
                while (ready := select.select([udp, tcp], [], [])[0][0]).recv(2**16):
                    now = time.monotonic()
                    gaps[ready], last[ready] = max(gaps[ready], now - last[ready]), now
                gaps[udp] = max(gaps[udp], time.monotonic() - last[udp])  # if it never came back
            print(*(round(1000 * gap) for gap in gaps.values()), flush=True)


@contextlib.contextmanager
def cli(overlay: str, out: str) -> Iterator[Callable[[str], str]]:
    changes = [f"--set={change}" for change in (*SCENARIO, f"network.overlay={overlay}")]
    command = [str(FLOWBID), "run", "--cli", "--no-report", "--out", out, *changes]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:

        def ask(line: str) -> str:
            assert run.stdin
            assert run.stdout
            print(line, "# done", sep="\n", file=run.stdin, flush=True)
            answer = ""
            while "# done" not in answer:
                answer += run.stdout.readline() or sys.exit("the run has ended")
            return answer

        yield ask
        run.communicate()


def measure(overlay: str, failures: int) -> Iterator[list[tuple[int, ...]]]:
    probe = f"{sys.executable} -IS {Path(__file__).resolve()}"
    with tempfile.TemporaryDirectory() as folder, cli(overlay, f"{folder}/run") as ask:
        ask("step")
        routes = re.findall(r"(o\d+) +\S+ +(s\d+) [^>\n]*> (s\d+)", ask("overlay"))
        ask(f"c1 {probe} --receive > {folder}/gaps &")
        ask("sh sleep 0.5")
        for during_rounds in False, True:
            if during_rounds:
                ask("continue &")
            for number in range(failures):
                owner, a, b = routes[number % len(routes)]
                ask(f"{owner} {probe} --send c1 &")
                for line in "sh sleep 0.5", f"link {a} {b} down", "sh sleep 1", f"link {a} {b} up":
                    ask(line)
                ask("sh sleep 0.3")
            lines = Path(folder, "gaps").read_text().splitlines()[during_rounds * failures :]
            assert len(lines) == failures, "a probe did not end"
            yield [tuple(map(int, line.split())) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failures", type=int, default=8)
    parser.add_argument("--overlays", nargs="+", default=["star", "multicast", "tree"])
    parser.add_argument("--send", help=argparse.SUPPRESS)
    parser.add_argument("--receive", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.receive:
        receive()
    if given.send:
        send(given.send)
        return
    print("| Overlay | When | UDP, ms: median | most | TCP, ms: median | most |")
    print("|---|---|--:|--:|--:|--:|")
    for overlay in given.overlays:
        both = list(measure(overlay, given.failures))
        for when, gaps in zip(("between rounds", "during rounds"), both, strict=True):
            cells = (f"{statistics.median(g):.0f} | {max(g)}" for g in zip(*gaps, strict=True))
            print(f"| `{overlay}` | {when} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
