"""The queues on the sending end of each link.

    tbf or htb   bandwidth; htb where background traffic crosses, which it serves first
    └─ netem     delay, jitter and loss, unless the relay has them

Mininet's TCIntf is not used: it ignores tc's errors, leaves links above 1 Gbit unshaped, and
fixes the burst at 15 kB, which halves the rate of offloaded TCP.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flowbid_core.errors import RunError
from topology.emulation import system
from topology.network import BACKGROUND_PORT, Conditions, Link
from topology.traffic import FRAME_BYTES, MTU

_COPIER = "copier"
_SEGMENT_BYTES = 72_000  # one offloaded segment, with the headers of the frames that it stands for
# An idle link passes a burst at once, so that a late timer costs no bandwidth.
_SHORTEST_BURST_SECONDS, _LONGEST_BURST_SECONDS = 0.001, 0.02
# Queues are deep enough never to drop, so that a round's cost is not random.
_QUEUE_BYTES = 2**29
_QUEUE_PACKETS = 10**6
# Except background's: what piled up while the emulator waited for a CPU would starve the rest.
_BACKGROUND_QUEUE_SECONDS, _BACKGROUND_QUEUE_FRAMES = 0.05, 100


@dataclass(frozen=True)
class Port:
    """An interface, what its queues must do, and whether background traffic leaves by it."""

    name: str
    conditions: Conditions
    background: bool
    mtu: int


def is_impaired(link: Link) -> bool:
    """Whether a link needs netem or the relay."""
    return _needs_netem(link.there) or _needs_netem(link.back)


def _needs_netem(link: Conditions) -> bool:
    return bool(link.delay or link.jitter or link.loss)


def shape(ports: Sequence[Port]) -> None:
    """Shape interfaces of the calling thread's network namespace."""
    if lines := [line for port in ports for line in _commands(port)]:
        system.run("tc", "-batch", "-", lines=lines)


def copy_before_queue(interfaces: Sequence[str]) -> None:
    """Keep what waits in these interfaces' queues from counting against the socket that sent it.

    The userspace datapath sends everything through one socket, whose limit only the machine's root
    can raise. An ifb device hands each interface a copy of the packet, which no socket owns.
    """
    if interfaces:
        system.run("ip", "link", "add", _COPIER, "txqueuelen", "32000", "up", "type", "ifb")
        copy = f"u32 match u32 0 0 action mirred egress redirect dev {_COPIER}"
        lines = [f"qdisc add dev {name} clsact" for name in interfaces]
        lines += [f"filter add dev {name} egress protocol ip {copy}" for name in interfaces]
        system.run("tc", "-batch", "-", lines=lines)


def reshape(old: Port, new: Port) -> None:
    """Change a port's bandwidth. What waits in its queue is lost, unless tbf can keep it."""
    before, after = list(_queues(old)), list(_queues(new))
    roots = [kind for _, kind, _ in (*before[:1], *after[:1])]
    # A segment that was queued whole would never pass a burst that is now smaller than it.
    if roots == ["tbf", "tbf"] and _burst(new) >= min(_burst(old), _SEGMENT_BYTES):
        lines = [f"qdisc change dev {new.name} {' '.join(after[0])}"]
    else:
        lines = [f"qdisc del dev {old.name} root"] if before else []
        lines += _commands(new)
    system.run("tc", "-batch", "-", lines=lines)


def verify(ports: Sequence[Port]) -> None:
    """Read the shaping back, since Open vSwitch resets the queues of ports that it takes over."""
    qdiscs = json.loads(system.run("tc", "-json", "qdisc", "show"))
    present = Counter((qdisc["dev"], qdisc["kind"]) for qdisc in qdiscs)
    for port in ports:
        wanted = Counter(kind for _, kind, _ in _queues(port))
        for kind, number in wanted.items():
            if present[port.name, kind] < number:
                raise RunError(f"the {kind} queue of {port.name} was removed, so it is not shaped")


def _commands(port: Port) -> Iterator[str]:
    for place, kind, options in _queues(port):
        yield f"qdisc add dev {port.name} {place} {kind} {options}"
        if kind == "htb":
            yield from _background_first(port)


def _queues(port: Port) -> Iterator[tuple[str, str, str]]:
    """Yield the place, kind and options of each queue, parents first."""
    link = port.conditions
    if link.bandwidth and port.background:
        yield "root handle 1:", "htb", "default 3"
        held = link.bandwidth / 8 * (_BACKGROUND_QUEUE_SECONDS + link.delay + link.jitter)
        frames = max(round(held / FRAME_BYTES), _BACKGROUND_QUEUE_FRAMES)
        yield "parent 1:2", *_leaf(link, frames)
        yield "parent 1:3", *_leaf(link, _QUEUE_PACKETS)
        return
    if link.bandwidth:
        rate = f"rate {link.bandwidth:.0f}bit burst {_burst(port)} limit {_QUEUE_BYTES}"
        yield "root handle 1:", "tbf", rate
    if _needs_netem(link):
        yield "parent 1:1" if link.bandwidth else "root", *_leaf(link, _QUEUE_PACKETS)


def _leaf(link: Conditions, packets: int) -> tuple[str, str]:
    if not _needs_netem(link):
        return "pfifo", f"limit {packets}"
    delay = f"delay {link.delay * 1e6:.0f}us {link.jitter * 1e6:.0f}us"
    in_order = " rate 1tbit" if link.jitter else ""  # with any rate, netem lets no packet overtake
    return "netem", f"limit {packets} {delay} loss {100 * link.loss:.8f}%{in_order}"


def _background_first(port: Port) -> Iterator[str]:
    """Class 2, background, owns the whole rate. Class 3 owns none, and borrows what is left."""
    bandwidth = port.conditions.bandwidth
    burst = _burst(port)
    ceiling = f"ceil {bandwidth:.0f}bit cburst {burst} quantum {_SEGMENT_BYTES}"
    full_rate = f"htb rate {bandwidth:.0f}bit burst {burst} {ceiling}"
    add = f"add dev {port.name} parent"
    yield f"class {add} 1: classid 1:1 {full_rate}"
    yield f"class {add} 1:1 classid 1:2 {full_rate} prio 0"
    yield f"class {add} 1:1 classid 1:3 htb rate 8bit burst 1 {ceiling} prio 1"
    udp = f"match ip protocol 17 0xff match ip dport {BACKGROUND_PORT} 0xffff"
    yield f"filter {add} 1: protocol ip u32 {udp} flowid 1:2"


def _burst(port: Port) -> int:
    """Return a whole segment, unless a slow link would then seem much faster than it is."""
    bandwidth = port.conditions.bandwidth
    assert bandwidth
    slow = max(bandwidth / 8 * _LONGEST_BURST_SECONDS, 2 * (port.mtu + FRAME_BYTES - MTU))
    return round(max(min(_SEGMENT_BYTES, slow), bandwidth / 8 * _SHORTEST_BURST_SECONDS))
