"""The scenario's events as a whole: checking them against the network, and what each does."""

from collections.abc import Iterator, Sequence
from typing import Any

from flowbid.faults.damage import Damage
from flowbid.faults.settings import Fault
from flowbid_core.errors import InputError, suggest
from flowbid_core.events import Incident
from flowbid_core.units import format_bandwidth, format_duration
from topology import lookup
from topology.network import Hop, Network
from topology.routes import background_by_hop


def resolve(faults: Sequence[Fault], network: Network, rounds: int) -> tuple[Fault, ...]:
    """Return the faults in the order in which they happen, with nodes by name and not by label."""
    damage = Damage(network)
    resolved = []
    for fault in sorted(faults, key=lambda fault: (fault.round, fault.after)):
        key = f"events: {fault.key} in round {fault.round}"
        if fault.round > rounds:
            raise InputError(f"{key} would never happen, as the run has {rounds} rounds")
        named = fault.model_copy(update={fault.key: _find(fault, network, key)})
        resolved.append(named)
        for incident in incidents_of(named, ()):
            damage.add(incident)
        if fault.kind.endswith("_down") and (consumer := damage.unreachable_consumer()):
            raise InputError(f"{key} cuts {consumer} off from the auctioneer for good")
        if named.link_slow and named.bandwidth:
            _require_capacity(network, named.link_slow, named.bandwidth, key)
    return tuple(resolved)


def incidents_of(fault: Fault, chosen: Sequence[str]) -> Iterator[Incident]:
    """`chosen` are the winners that it affects, if it only gives their number."""
    detail = format_duration(fault.by) if fault.by else ""
    if fault.link_slow:
        detail = format_bandwidth(fault.bandwidth)
    match fault.target:
        case int():
            subjects = chosen
        case str(name):
            subjects = [name]
        case names:
            subjects = [" ".join(names)] if fault.kind.startswith("link") else names
    return (Incident(fault.kind, subject, detail) for subject in subjects)


def initially_absent(faults: Sequence[Fault]) -> set[str]:
    """Return the owners that join without having left or crashed, and so begin outside."""
    known: set[str] = set()
    late: set[str] = set()
    for fault in faults:
        if fault.crash_winners:
            break  # from here on, any owner may be one that crashed
        late |= set(fault.join or ()) - known
        known |= set(fault.crash or fault.leave or ())
    return late


def touched(faults: Sequence[Fault], network: Network) -> frozenset[Hop]:
    """Return the links that any of these may change."""
    named = {fault.target for fault in faults if fault.kind.startswith(("link", "switch"))}
    links = ((link.a, link.b) for link in network.links)
    return frozenset(link for link in links if not named.isdisjoint((link, *link)))


def _find(fault: Fault, network: Network, key: str) -> Any:
    match fault.target:
        case (a, b) if fault.kind.startswith("link"):
            return lookup.link(network, (a, b), key)
        case str(name) if not fault.restart:
            return lookup.switch(network, name, key)
        case tuple(owners) if unknown := [o for o in owners if o not in network.owners]:
            hint = suggest(unknown[0], network.owners)
            raise InputError(f"{key}: there is no owner {unknown[0]!r}; {hint}")
    return fault.target


def _require_capacity(network: Network, link: Hop, bandwidth: float, key: str) -> None:
    streams = background_by_hop(network)
    peak = max(sum(stream.high for stream in streams.get(hop, ())) for hop in (link, link[::-1]))
    if peak >= bandwidth:
        raise InputError(f"{key}: background traffic takes up to {format_bandwidth(peak)} there")
