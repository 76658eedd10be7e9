"""Results as tables for the terminal."""

from collections.abc import Collection, Iterable

from rich.console import Group
from rich.table import Table

from flowbid.results import (
    ConsumerRound,
    Results,
    exports,
    slowest_part,
    welfare,
)
from flowbid.results.metrics import spelled, spelled_target
from flowbid.results.targets import target_rows
from flowbid.terminal.tables import figure, table
from flowbid_core.events import Incident, OverlayInstalled
from flowbid_core.notices import Flow
from flowbid_core.units import format_bytes
from topology.network import Network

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


def timing(parts: Iterable[ConsumerRound], source: str) -> str:
    """Say where transfer times come from, and if something other than the links set them."""
    return ", ".join(filter(None, (source, _LIMITS.get(slowest_part(parts) or ""))))


def link_bytes(parts: Collection[ConsumerRound]) -> str:
    predicted = f"{format_bytes(sum(part.predicted_link_bytes for part in parts))} predicted"
    if not any(part.measured for part in parts):
        return predicted
    measured = format_bytes(sum(part.measured_link_bytes for part in parts))
    return f"{measured} measured, {predicted}"


def targets(results: Results) -> Table:
    source = "measured" if results.measured else "predicted"
    rows = (
        (
            spelled_target(results.started.metric, row.metric),
            row.rounds,
            f"{row.paid:,.1f}",
            format_bytes(row.link_bytes or row.predicted_link_bytes or 0),
            f"{row.clock_seconds:.1f} s",
            timing(results.parts[: row.rounds], source),
        )
        for row in target_rows(results)
        if row.rounds
    )
    return table("", "to reach|rounds|paid|link bytes|clock|transfers", rows, "transfers")


def totals(results: Results) -> Table:
    """One consumer's run in one column of figures, each with where it comes from."""
    parts, last = results.parts, results.parts[-1]
    source = "measured" if results.measured else "predicted"
    wins = [owner for part in parts for owner in part.hired]
    measured = format_bytes(sum(part.measured_link_bytes for part in parts))
    market = welfare.of_market(results)
    owners = {books.owner for round in results.rounds for books in round.owners}
    dropped = sum(len(part.dropped) for part in parts)
    late = sum(len(part.hiring.late) for part in parts)
    clock = "all time that passed" if last.real_time else "that, and modelled training"
    metric = results.started.metric
    rows = [
        ("rounds", len(parts), ""),
        (
            metric.name,
            spelled(metric, results.metric_of(last.model.score)),
            "measured on the test set",
        ),
        ("owners hired", f"{len(set(wins))} of {len(owners.union(wins))}", ""),
        ("models accepted", f"{sum(part.accepted for part in parts)} of {len(wins)}", ""),
        *([("winners dropped", dropped, "see incidents.csv")] if dropped else []),
        *([("winners late", late, "stopped at work")] if late else []),
        ("paid", f"{sum(part.paid for part in parts):,.1f}", ""),
        ("social welfare", f"{market['social_welfare']:,.1f}", "modelled"),
        ("fairness of pay", figure(market["fairness_of_pay"], ".2f"), "Jain's index"),
        *([("link bytes", measured, "measured")] if results.measured else []),
        ("link bytes", format_bytes(sum(s.predicted_link_bytes for s in parts)), "predicted"),
        ("control bytes", format_bytes(sum(s.cost.control_bytes for s in parts)), source),
        ("peak flow entries", max(part.overlay.flow_entries for part in parts), ""),
        ("flow-mods", sum(part.flow_mods for part in parts), ""),
        (
            "transfer time",
            f"{sum(s.transfer_seconds for s in parts):.1f} s",
            timing(parts, source),
        ),
        ("CPU time", f"{sum(part.cpu_seconds for part in parts):.1f} s", "measured"),
        ("energy", f"{sum(part.joules for part in parts):.1f} J", "modelled"),
        ("experiment clock", f"{last.clock:.1f} s", clock),
    ]
    return table("", f"{last.consumer}|total|source", rows, f"{last.consumer}|source")


def cost(results: Results) -> Group:
    """Every round, or with several consumers, each one's part of the last round."""
    source = "measured" if results.measured else "predicted"
    rows = list(exports.round_rows(results))
    if len(results.started.consumers) > 1:
        rows = rows[-len(results.started.consumers) :]
    on_links = (
        (
            row.round,
            row.consumer,
            None if row.link_bytes is None else format_bytes(row.link_bytes),
            format_bytes(row.predicted_link_bytes),
            format_bytes(row.control_bytes or row.predicted_control_bytes or 0),
            figure(row.transfer_seconds, ".3f"),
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
            figure(row.setup_seconds and row.setup_seconds * 1000, ".1f"),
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
