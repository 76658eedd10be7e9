"""Telling a run as it goes, in lines that read as well in a log as in a terminal."""

import os
import sys
from collections.abc import Iterator

from flowbid.results import Results, Round
from flowbid_core.events import AuctionCleared, NetworkUp, OverlayInstalled, Refused, RoundEnded
from flowbid_core.reports import Report
from flowbid_core.units import format_bytes
from topology.network import Network

_NAMES_SHOWN = 10


def announce(network: Network, measured: bool) -> str:
    trunks = len(network.links) - len(network.hosts)
    home = network.title(network.hosts[network.consumer].switch)
    return (
        f"{'Starting Mininet on' if measured else 'Simulating'} {network.name}: "
        f"{len(network.switches)} switches, {trunks} links, {len(network.owners)} owners, "
        f"{network.consumer} at {home}"
    )


def tell(report: Report, results: Results) -> None:
    """Print what `report` adds; `results` has already taken it in."""
    for line in _lines(report, results):
        say(line)


def say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # `flowbid run | head` must not end the run
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _lines(report: Report, results: Results) -> Iterator[str]:
    match report:
        case NetworkUp(seconds, str(datapath), controller):
            yield f"Up in {seconds:.1f} s, on the {datapath} datapath and {controller}"
        case AuctionCleared(round=number, bids=bids, winners=winners):
            shown = " ".join(winners[:_NAMES_SHOWN]) + " ..." * (len(winners) > _NAMES_SHOWN)
            yield f"\nRound {number} of {results.started.rounds}"
            yield f"  auction   {len(bids)} bids, {len(winners)} winners  {shown}".rstrip()
        case OverlayInstalled(setup_seconds=seconds):
            took = "" if seconds is None else f", in {seconds * 1000:.0f} ms"
            yield f"  overlay   {report.added} rules added and {report.removed} removed{took}"
        case RoundEnded():
            yield from _ending(results.rounds[-1], results.measured)
        case Refused(host, sender, reason):
            yield f"  refused   by {host}, from {sender}: {reason}"


def _ending(round: Round, measured: bool) -> Iterator[str]:
    required = round.auction.required_samples
    if round.samples < required:
        yield f"  short     the winners held {round.samples:,} of {required:,} samples"
    yield (
        f"  training  {round.accepted} models accepted for {round.paid:,.1f}; "
        f"accuracy {round.model.accuracy:.1%}"
    )
    counted = f"{format_bytes(round.measured_link_bytes)} measured, " if measured else ""
    yield f"  links     {counted}{format_bytes(round.predicted_link_bytes)} predicted"
    if round.model.target_reached:
        yield f"  target    reached, with a quality of {round.model.quality:.1%}"
