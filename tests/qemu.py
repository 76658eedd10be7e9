"""The checks that scripts/qemu runs in its guest: the kernel datapath, netem and cgroup v2.

The same round is played with delay, jitter, loss, background traffic and CPU limits: on `star` as
root, on `multicast` as in a container, and on `tree` by a user without sudo. The guest's CPU is
emulated, so the data is tiny and nothing is timed from above.
"""

import gzip
import math
import re
import struct
import sys
import tempfile
from pathlib import Path

from fl_nodes.datasets.catalog import FashionMnist
from tests.harness import WITHOUT_SUDO, Flowbid

SCENARIO = """
network:
  topology: [[a, b]]
  consumers_at: [a]
  auctioneer_at: a
  owners_at: [b]
  access: {bandwidth: 50Mbit, loss: 1%}
  core: {bandwidth: 20Mbit, delay: 50ms, jitter: 5ms}
  background: [{from: a, to: b, rate: [500kbit, 1Mbit]}]
  cpu: {owners: 0.5}
data: {path: data, owners: 3, samples: 40, validation: 40}
training: {rounds: 1, epochs: 1}
market: {required_samples: 120, reject_below_sigma: null}
timeouts: {startup: 1200s, reply: 600s}
"""
EXAMPLES = 200
# A container sees a cgroup that holds its processes as the top one.
IN_A_CONTAINER = """
mkdir /sys/fs/cgroup/box && echo $$ >/sys/fs/cgroup/box/cgroup.procs &&
exec unshare --cgroup --mount sh -c '
  umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"' sh "$@"
"""
# As systemd delegates a cgroup to a user.
DELEGATED = """
own=/sys/fs/cgroup/own && mkdir -p $own/shell && echo +cpu >$own/cgroup.subtree_control &&
chown -R nobody $own && echo $$ >$own/shell/cgroup.procs && exec "$@"
"""
PREFIXES = {
    "star": (),
    "multicast": ("sh", "-c", IN_A_CONTAINER, "sh"),
    "tree": ("sh", "-c", DELEGATED, "sh", *WITHOUT_SUDO),
}

failures = []


def check(claim, holds, seen):
    print("ok    " if holds else "FAILED", f"{claim}: {seen}")
    if not holds:
        failures.append(claim)


def cut_data(folder):
    folder.mkdir()
    for file in FashionMnist().installed().glob("*-ubyte.gz"):
        with gzip.open(file) as whole:
            magic, _ = struct.unpack(">II", whole.read(8))
            shape = whole.read(4 * (magic % 256 - 1))
            size = math.prod(side for (side,) in struct.iter_unpack(">I", shape))
            cut = struct.pack(">II", magic, EXAMPLES) + shape + whole.read(EXAMPLES * size)
        (folder / file.name).write_bytes(gzip.compress(cut))


def check_links(live):
    queues = live.ask("sh tc -s qdisc show")
    kinds = sorted(set(re.findall(r"qdisc (\w+)", queues)))
    check("links are shaped by the kernel", {"htb", "netem", "tbf"} <= set(kinds), kinds)
    taps = live.ask("sh ip -brief link show type tun").count("-eth")
    check("no link is relayed", not taps, f"{taps} taps")
    lost = sum(map(int, re.findall(r"netem.* loss 1%.*\n.*dropped (\d+)", queues)))
    check("netem lost packets", lost > 0, lost)
    pings = live.ask("o1 ping -c20 -i0.2 c1")
    times = sorted(map(float, re.findall(r"time=([\d.]+)", pings)))
    check("the fastest ping takes at least 2 x (50 - 5) ms", times[0] >= 90, f"{times[0]} ms")
    first = live.ask("sh tc -s class show dev s1-eth1 classid 1:2")
    frames = int(re.search(r"(\d+) pkt", first)[1])
    check("background is in the class that is served first", frames > 0, f"{frames} frames")


def check_cpu(live):
    place = live.ask("o1 cat /proc/self/cgroup").strip()
    check("a host is in a v2 cgroup", re.fullmatch(r"0::/flowbid-\w+/o1", place), place)
    folder = Path("/sys/fs/cgroup", place.removeprefix("0::/"))
    members = (folder / "cgroup.procs").read_text().split()
    check("so are its shell and its agent", len(members) == 2, members)
    throttled = int(re.search(r"nr_throttled (\d+)", (folder / "cpu.stat").read_text())[1])
    check("its training was throttled", throttled > 0, f"{throttled} periods")
    spin = live.ask("o1 time timeout 5 sh -c 'while :; do :; done'")
    real, user, system = map(float, re.findall(r"0m([\d.]+)s", spin))
    share = (user + system) / real
    check("a busy command gets at most its half core", 0 < share < 0.55, f"{share:.2f}")


def play(flowbid, overlay):
    print(f"Playing a round on {overlay}")
    flowbid.prefix = PREFIXES[overlay]
    live = flowbid.start("--cli", "--no-report", f"network.overlay={overlay}", scenario="qemu.yaml")
    live.ask("step")
    if overlay == "star":
        check_links(live)
        check_cpu(live)
    place = live.ask("o1 cat /proc/self/cgroup").strip()
    check("a host is in a cgroup of its own", re.search(r"/flowbid-\w+/o1$", place), place)
    run = live.finish().ok()
    (up,) = run.events("NetworkUp")
    check("the datapath is the kernel's", up["datapath"] == "kernel", up["datapath"])
    (row,) = run.rows("rounds")
    check("every update was accepted", row["accepted"] == "3", row["accepted"])
    ratio = int(row["link_bytes"]) / int(row["predicted_link_bytes"])
    check("link bytes are near the prediction", 0.85 < ratio < 1.15, f"{ratio:.2f} of it")
    left = list(Path("/sys/fs/cgroup").rglob("flowbid-*"))
    check("no cgroup is left", not left, left)
    return run.consumer["model_sha256"]


def main():
    flowbid = Flowbid(Path(tempfile.mkdtemp()))
    flowbid.write("qemu.yaml", SCENARIO)
    cut_data(flowbid.folder / "data")
    models = [play(flowbid, overlay) for overlay in PREFIXES]
    check("all overlays give one model", len(set(models)) == 1, models)
    if failures:
        sys.exit(f"{len(failures)} checks failed")
    print("All checks passed")


if __name__ == "__main__":
    main()
