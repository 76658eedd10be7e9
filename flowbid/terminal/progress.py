"""Telling a run as it goes, in lines that read as well in a log as in a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence

from flowbid.results import ConsumerRound, Results, Round
from flowbid.terminal.views import in_words, timing
from flowbid_core.events import (
    AuctionCleared,
    BidderFaulted,
    Forward,
    Incident,
    NetworkUp,
    OverlayInstalled,
    Refused,
    RoundEnded,
)
from flowbid_core.notices import Notice
from flowbid_core.units import format_bytes
from topology.network import Network

_NAMES_SHOWN = 10
_CAUSES = {
    "auction": "overlay",
    "rejection": "regrouped",
    "dropout": "regrouped",
    "load": "rerouted",
    "failure": "rerouted",
}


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
    """Print what `report` adds; `results` has already taken it in."""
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
        case AuctionCleared(round=number, bids=bids, winners=winners):
            shown = " ".join(winners[:_NAMES_SHOWN]) + " ..." * (len(winners) > _NAMES_SHOWN)
            yield f"\nRound {number} of {_rounds_expected(results)}"
            yield f"  auction   {len(bids)} bids, {len(winners)} winners  {shown}".rstrip()
        case OverlayInstalled(setup_seconds=seconds) if not results.started.forward:
            took = "" if seconds is None else f", in {seconds * 1000:.0f} ms"
            step = _CAUSES[notice.cause]
            yield f"  {step:9} {notice.added} rules added and {notice.removed} removed{took}"
        case RoundEnded() if results.started.forward:
            yield from _forward_ending(
                results.rounds[-1], results.started.forward, results.measured
            )
        case RoundEnded():
            yield from _reverse_ending(results.shares[-1], results.measured)
            yield from (f"  target    {news}" for news in _of_target(results))
        case BidderFaulted(_, consumer, bidder, fault, times):
            often = f" ({times} times)" if times > 1 else ""
            yield f"  fault     {consumer}'s bidder {bidder} {fault}{often}"
        case Incident(kind) if kind not in ("rerouted", "absent"):  # other lines tell of those
            yield f"  incident  {in_words(notice)}"
        case Refused(host, sender, reason):
            yield f"  refused   by {host}, from {sender}: {reason}"


def _reverse_ending(share: ConsumerRound, measured: bool) -> Iterator[str]:
    assert share.auction
    assert share.model.score
    required, score = share.auction.required_samples, share.model.score
    if share.booked.budget_spent:
        yield "  budget    what is left hires nobody, so the run ends"
    elif share.samples < required:
        yield f"  short     the winners held {share.samples:,} of {required:,} samples"
    if share.judged and (lies := [o for o in share.judged.outcomes if o.caught]):
        named = ", ".join(f"{o.bid.owner} ({o.caught})" for o in lies[:_NAMES_SHOWN])
        yield f"  caught    {named}{' ...' * (len(lies) > _NAMES_SHOWN)}"
    yield (
        f"  training  {share.accepted} models accepted for {share.paid:,.1f}; "
        f"accuracy {score.accuracy:.1%}"
    )
    yield f"  links     {_link_bytes([share], measured)}"
    source = timing([share], "measured" if measured else "predicted")
    yield f"  transfers {share.transfer_seconds:.2f} s {source}"


def _rounds_expected(results: Results) -> int:
    limit = results.started.rounds
    schedule = results.shares[-1].schedule if results.rounds else None
    return min(schedule.rounds or limit, limit) if schedule else limit


def _of_target(results: Results) -> Iterator[str]:
    share, limit = results.shares[-1], results.started.rounds
    assert share.model.score
    quality = f"with a quality of {share.model.score.quality:.1%}"
    if (fit := share.schedule) and fit.rounds:
        late = f", past the limit of {limit}" * (fit.rounds > limit)
        yield f"{fit.target:.1%} expected in round {fit.rounds}{late}"
    elif fit:
        levels = f"quality levels off near {fit.ceiling:.1%}{'; giving up' * fit.given_up}"
        yield f"{fit.target:.1%} looks unreachable: {levels}"
    if share.model.target_reached:
        yield f"reached, {quality}"
    elif results.started.target_quality and results.complete:
        yield f"not reached, {quality}"


def _forward_ending(round: Round, forward: Forward, measured: bool) -> Iterator[str]:
    shares = list(round.shares.values())
    links = _link_bytes(shares, measured)
    if sold := round.opened:
        prices = [sale.price for sale in sold.sales if sale.price is not None]
        sales = f"{len(prices)} of {len(sold.sales)} owners sold for {sum(prices):,}"
        if sold.warmup:
            yield f"Warm-up {sold.session} of {forward.warmup_sessions}: {sales}; {links}"
            return
        yield f"\nSession {sold.session - forward.warmup_sessions} of {forward.sessions}: {sales}"
    accuracies = [share.model.score.accuracy for share in shares if share.model.score]
    span = f"{min(accuracies):.1%} to {max(accuracies):.1%}"
    yield f"  round {round.number}: accuracy {span}; {links}"


def _link_bytes(shares: Sequence[ConsumerRound], measured: bool) -> str:
    counted = f"{format_bytes(sum(s.measured_link_bytes for s in shares))} measured, " * measured
    return f"{counted}{format_bytes(sum(s.predicted_link_bytes for s in shares))} predicted"
