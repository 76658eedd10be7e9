"""Results as tables for the terminal."""

from collections.abc import Iterable

from rich.console import Group
from rich.table import Table

from flowbid.results import (
    ConsumerRound,
    Results,
    Round,
    exports,
    forward_exports,
    slowest_part,
    welfare,
)
from flowbid.results.targets import target_rows
from flowbid.terminal.tables import table
from flowbid_core.events import Incident, OverlayInstalled
from flowbid_core.notices import Flow
from flowbid_core.units import format_bytes
from topology.network import Network

_FATES = {None: "lost", True: "won, accepted", False: "won, rejected"}
_LIMITS = {
    "cpu": "set by this machine's CPU",
    "cpu or loss": "set by loss or this machine's CPU",
    "faults": "set in part by faults",
}
_INCIDENTS = {
    "link_down": "link {} is down",
    "link_up": "link {} is up",
    "link_slow": "link {} is set to {}",
    "switch_down": "switch {} is down",
    "switch_up": "switch {} is up",
    "crash": "{} crashes",
    "straggle": "{} stalls for {}",
    "leave": "{} leaves",
    "join": "{} joins",
    "restart": "the {} restarts",
    "rerouted": "the controller has rerouted, with {1}",
    "absent": "{} is absent, as {}",
    "returned": "{} is back",
    "dropped": "{} is dropped from the round, as {}",
    "no_quorum": "{} keeps its model, as only {}",
    "reconciled": "the controller is back, with {1}",
}


def in_words(incident: Incident) -> str:
    return _INCIDENTS[incident.kind].format(incident.subject, incident.detail)


def closing(results: Results) -> Group:
    """The whole run, once it has a round after any warm-up."""
    tables = (
        [consumers(results)] if results.started.forward else [totals(results), targets(results)]
    )
    if len((by_group := groups(results)).rows) > 1:
        tables.append(by_group)
    first, *others = (shown for shown in tables if shown.rows)
    return Group(first, *(part for shown in others for part in ("", shown)))


def groups(results: Results) -> Table:
    rows = (
        (
            label,
            own["owners"],
            *(f"{own[key]:,.1f}" for key in ("wins", "caught", "paid", "profit")),
        )
        for label, own in welfare.of_groups(results).items()
    )
    return table(
        "For each owner, on average", "group|owners|wins|caught|paid|profit", rows, "group"
    )


def timing(shares: Iterable[ConsumerRound], source: str) -> str:
    """Say where transfer times come from, and if something other than the links set them."""
    return ", ".join(filter(None, (source, _LIMITS.get(slowest_part(shares) or ""))))


def targets(results: Results) -> Table:
    source = "measured" if results.measured else "predicted"
    rows = (
        (
            f"{row.accuracy * 100:g}%",
            row.rounds,
            f"{row.paid:,.1f}",
            format_bytes(row.link_bytes or row.predicted_link_bytes or 0),
            f"{row.clock_seconds:.1f} s",
            timing(results.shares[: row.rounds], source),
        )
        for row in target_rows(results)
        if row.rounds
    )
    return table("", "to reach|rounds|paid|link bytes|clock|transfers", rows, "transfers")


def totals(results: Results) -> Table:
    """A reverse market in one column of figures, each with where it comes from."""
    shares, last = results.shares, results.shares[-1]
    source = "measured" if results.measured else "predicted"
    wins = [owner for share in shares for owner in share.hired]
    measured = format_bytes(sum(share.measured_link_bytes for share in shares))
    market = welfare.of_market(results)
    owners = {books.owner for round in results.rounds for books in round.owners}
    dropped = sum(len(share.dropped) for share in shares)
    assert last.model.score
    rows = [
        ("rounds", len(shares), ""),
        ("accuracy", f"{last.model.score.accuracy:.1%}", "measured on the test set"),
        ("owners hired", f"{len(set(wins))} of {len(owners.union(wins))}", ""),
        ("models accepted", f"{sum(share.accepted for share in shares)} of {len(wins)}", ""),
        *([("winners dropped", dropped, "see incidents.csv")] if dropped else []),
        ("paid", f"{sum(share.paid for share in shares):,.1f}", ""),
        ("social welfare", f"{market['social_welfare']:,.1f}", "modelled"),
        ("fairness of pay", _figure(market["fairness_of_pay"], ".2f"), "Jain's index"),
        *([("link bytes", measured, "measured")] if results.measured else []),
        ("link bytes", format_bytes(sum(s.predicted_link_bytes for s in shares)), "predicted"),
        ("control bytes", format_bytes(sum(s.cost.control_bytes for s in shares)), source),
        ("peak flow entries", max(share.overlay.flow_entries for share in shares), ""),
        ("flow-mods", sum(share.flow_mods for share in shares), ""),
        (
            "transfer time",
            f"{sum(s.transfer_seconds for s in shares):.1f} s",
            timing(shares, source),
        ),
        ("CPU time", f"{sum(share.cpu_seconds for share in shares):.1f} s", "measured"),
        ("energy", f"{sum(share.joules for share in shares):.1f} J", "modelled"),
        ("experiment clock", f"{last.clock:.1f} s", "that, and modelled training"),
    ]
    return table("", f"{last.consumer}|total|source", rows, f"{last.consumer}|source")


def consumers(results: Results) -> Table:
    source = "measured" if results.measured else "predicted"
    rows = (
        (
            f"{row.consumer} {row.bidder}",
            f"{row.revenue:,.0f}",
            row.spent,
            _figure(row.roi, ".2f"),
            f"{row.utility:.1f}",
            f"{row.samples:,}",
            _figure(row.price_per_1000_samples, ".1f"),
            _figure(row.accuracy, ".1%"),
            format_bytes(row.predicted_link_bytes if row.link_bytes is None else row.link_bytes),
        )
        for row in sorted(forward_exports.consumer_rows(results), key=lambda row: -row.revenue)
    )
    columns = f"bidder|revenue|spent|ROI|utility|samples|per\n1,000|accuracy|link bytes\n{source}"
    return table("After the warm-up", columns, rows, "bidder")


def cost(results: Results) -> Group:
    """Every round of a reverse market, or each consumer's part of a forward market's last."""
    source = "measured" if results.measured else "predicted"
    rows = list(exports.round_rows(results))
    if results.started.forward:
        rows = rows[-len(results.started.consumers) :]
    on_links = (
        (
            row.round,
            row.consumer,
            None if row.link_bytes is None else format_bytes(row.link_bytes),
            format_bytes(row.predicted_link_bytes),
            format_bytes(row.control_bytes or row.predicted_control_bytes or 0),
            _figure(row.transfer_seconds, ".3f"),
            row.limited_by,
            f"{row.predicted_transfer_seconds:.3f}",
        )
        for row in rows
    )
    elsewhere = (
        (
            row.round,
            row.consumer,
            row.flow_entries,
            row.group_entries,
            row.flow_mods,
            _figure(row.setup_seconds and row.setup_seconds * 1000, ".1f"),
            f"{row.cpu_seconds:.2f}",
            f"{row.modelled_joules:.2f}",
            f"{row.paid:,.1f}",
        )
        for row in rows
    )
    return Group(
        table(
            "Cost on links",
            f"round|of|link bytes\nmeasured|link bytes\npredicted|control bytes\n{source}"
            "|transfer s\nmeasured|set by|transfer s\npredicted",
            on_links,
        ),
        "",
        table(
            "Cost in switches, hosts and money",
            "round|of|flow entries|groups|flow-mods|set-up ms\nmeasured|CPU s\nmeasured"
            "|joules\nmodelled|paid",
            elsewhere,
        ),
    )


def auction(results: Results) -> Table:
    """The last auction."""
    opening = next((round for round in reversed(results.rounds) if round.opened), None)
    return _lots(opening) if opening else _bids(results.shares[-1])


def _lots(round: Round) -> Table:
    assert round.sold
    utilities = {o: u for share in round.shares.values() for o, u in share.utilities.items()}
    rows = (
        (
            sale.owner,
            sale.winner,
            sale.bids[sale.winner] if sale.winner else None,
            sale.price,
            _figure(utilities.get(sale.owner), ".3f"),
        )
        for sale in round.sold.sales
    )
    title = f"Session {round.sold.session}{' (warm-up)' * round.warmup}, in the order of sale"
    return table(title, "owner|winner|bid|price|utility", rows, "owner|winner")


def _bids(share: ConsumerRound) -> Table:
    """Winners in the mechanism's order, then the rest by score."""
    cleared, judged = share.auction, share.judged
    assert cleared
    assert judged
    rank = {owner: place for place, owner in enumerate(cleared.winners)}
    bids = sorted(
        exports.bid_rows(share), key=lambda b: (rank.get(b.owner, len(rank)), -(b.score or 0))
    )
    rows = (
        (
            bid.owner,
            bid.samples,
            f"{bid.price:,.1f}",
            _figure(bid.score, ",.1f"),
            _figure(bid.quality, ".1%"),
            _fate(bid),
            f"{bid.payment:,.1f}",
        )
        for bid in bids
    )
    title = f"Round {cleared.round}: {share.consumer} needs {cleared.required_samples:,} samples"
    if judged.threshold is not None:
        title += f", and accepts a quality of {judged.threshold:.1%}"
    return table(title, "owner|samples|price|score|quality|result|paid", rows, "owner|result")


def _fate(bid: exports.AuctionRow) -> str:
    if bid.won and not bid.delivered:
        return "won, dropped"
    return f"won, caught ({bid.caught})" if bid.caught else _FATES[bid.accepted]


def overlay(installed: OverlayInstalled, network: Network) -> Table:
    def way_up(owner: str) -> tuple[str | None, str | None]:
        if not (route := installed.uploads.get(owner)):
            return None, None
        retraced = route == installed.routes[owner][::-1]
        return route[-1], "the same" if retraced else " > ".join(route[1:-1])

    rows = (
        (
            owner,
            network.addresses[owner],
            " > ".join(map(network.title, down[1:-1])),
            *way_up(owner),
        )
        for owner, down in installed.routes.items()
    )
    title = (
        f"Round {installed.round}: the {installed.kind} overlay of {installed.consumer} "
        f"({network.addresses[installed.consumer]}), {installed.flow_entries} rules"
    )
    columns = f"owner|address|switches from {installed.consumer}|uploads to|by"
    return table(title, columns, rows, columns)


def flows(switch: str, rules: Iterable[Flow], measured: bool) -> Table:
    absent = "missing" if measured else None
    rows = (
        (r.table, r.overlay, r.meaning, absent if r.bytes is None else f"{r.bytes:,}")
        for r in rules
    )
    counter = "bytes" if measured else "predicted bytes"
    return table(switch, f"table|overlay|rule|{counter}", rows, "overlay|rule")


def _figure(value: float | None, style: str) -> str | None:
    return None if value is None else format(value, style)
