"""A run's progress, in lines that read as well in a log as in a terminal."""

import os
import sys
from collections.abc import Iterator

from flowbid.results import Results
from flowbid.terminal.market import terminal_of
from flowbid.terminal.views import in_words
from flowbid_core.events import (
    Incident,
    MarketEvent,
    NetworkUp,
    OverlayInstalled,
    Refused,
    RoundEnded,
)
from flowbid_core.notices import Notice
from topology.network import Network


def announce(network: Network, measured: bool) -> str:
    trunks = len(network.links) - len(network.hosts)
    first, *others = network.consumers
    home = network.title(network.hosts[first].switch)
    consumers = f"{len(network.consumers)} consumers" if others else f"{first} at {home}"
    opening = (
        f"{'Starting Mininet on' if measured else 'Simulating'} {network.name}: "
        f"{len(network.switches)} switches, {trunks} links, {len(network.owners)} owners, "
        f"{consumers}"
    )
    return "\n".join((opening, *network.notes))


def tell(notice: Notice, results: Results) -> None:
    """Print the news in `notice`, which `results` has already taken in."""
    for line in _lines(notice, results):
        say(line)


def say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # `flowbid run | head` must not end the run
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _lines(notice: Notice, results: Results) -> Iterator[str]:
    match notice:
        case NetworkUp(seconds, str(datapath), controller):
            yield f"Up in {seconds:.1f} s, on the {datapath} datapath and {controller}"
        case MarketEvent():
            yield from terminal_of(results).on_event(notice)
        case OverlayInstalled():
            yield from terminal_of(results).on_overlay(notice)
        case RoundEnded():
            yield from terminal_of(results).on_round(results.rounds[-1])
        case Incident(kind) if kind not in ("rerouted", "absent"):  # other lines tell of those
            yield f"  incident  {in_words(notice)}"
        case Refused(host, sender, reason):
            yield f"  refused   by {host}, from {sender}: {reason}"
