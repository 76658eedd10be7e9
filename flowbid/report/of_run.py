"""One run's report: what its head says, and which sections follow."""

from collections.abc import Iterator

from flowbid.report import cost, faults, overlays
from flowbid.report.document import Document, Fact, Section, Table
from flowbid.report.market import MarketReport, report_of
from flowbid.report.subject import Subject
from flowbid.results import Round, untrained, welfare
from flowbid.results.metrics import best, spelled
from flowbid.results.rounds import EMULATOR_LIMITS
from flowbid_core.units import format_bytes

_SETTINGS = {
    "network.overlay": "{} overlay",
    "data.dataset": "{}",
    "training.model": "{}",
    "training.schedule.use": "{} schedule",
    "market.mechanism.use": "{} mechanism",
    "market.pricing": "{} price",
    "seed": "seed {}",
}


def document(subject: Subject, running: bool = False) -> Document:
    results = subject.results
    market = report_of(subject)
    sections = [Section("Network", *overlays.parts(subject))]
    if results.rounds:
        sections += (
            Section("Faults", *faults.parts(subject)),
            Section("Learning", *(market.learning() if results.scored else ())),
            Section("Auctions and payments", *market.auctions()),
            Section("Budgets and returns", *market.returns(), *_groups(subject)),
            Section("Cost by kind", *cost.parts(subject)),
        )
    return Document(
        subject.name,
        " · ".join(_setting(subject)),
        sections,
        status="running" if running else results.ended.status if results.ended else "stopped",
        notes=[*_notes(subject)],
        facts=[*_facts(subject)],
        rounds=[(round.number, _in_a_line(market, round)) for round in subject.stops],
    )


def _setting(subject: Subject) -> Iterator[str]:
    started, up = subject.results.started, subject.results.network
    yield f"{started.market.capitalize()} market"
    if network := subject.network:
        yield f"{network.name}, {len(network.switches):,} switches, {len(network.owners):,} owners"
    for key, words in _SETTINGS.items():
        if (value := subject.settings.get(key, subject.settings.get(f"{key}.use"))) is not None:
            yield words.format(value)
    if not subject.results.measured:
        yield "simulated"
    else:
        yield f"Mininet, {up.datapath} datapath, {up.controller}" if up else "Mininet"
    yield f"flowbid {started.version}"


def _notes(subject: Subject) -> Iterator[str]:
    results = subject.results
    if results.ended and results.ended.cause:
        yield results.ended.cause
    yield from untrained.lines(results)
    if subject.network:
        yield from subject.network.notes
    else:
        yield "There is no map, as the run's folder has no network.json."
    if slowed := {row.round for row in subject.rows if row.limited_by in EMULATOR_LIMITS}:
        lossy = any(row.limited_by == "cpu or loss" for row in subject.rows)
        yield (
            f"In {len(slowed):,} of {len(results.rounds):,} rounds, transfer time was set by "
            f"{'loss or ' if lossy else ''}the emulator's CPU, and not by the links' speed."
        )
    if len(subject.stops) < len(results.rounds):
        yield f"To keep the page light, the slider stops at {len(subject.stops):,} of the rounds."


def _facts(subject: Subject) -> Iterator[Fact]:
    results, rows = subject.results, subject.rows
    yield Fact(f"{len(results.rounds):,} of {results.started.rounds:,}", "rounds")
    if not rows:
        return
    metric = results.started.metric
    if scores := [score for name in subject.labels if (score := results.score_of(name))]:
        value = spelled(metric, best(metric, map(results.metric_of, scores)))
        yield Fact(value, f"best {metric.name}" if len(scores) > 1 else metric.name, "measured")
    paid = sum(part.paid for round in results.scored for part in round.parts.values())
    yield Fact(f"{paid:,.0f}", "paid", "after the warm-up" if results.rounds[0].warmup else "")
    link_bytes = sum(r.predicted_link_bytes if r.link_bytes is None else r.link_bytes for r in rows)
    yield Fact(format_bytes(link_bytes), "link bytes", subject.source)
    if not results.rounds[-1].session:  # each session has a clock of its own
        yield Fact(f"{rows[-1].clock_seconds:,.1f} s", "experiment clock")
    if results.scored:
        yield Fact(f"{welfare.of_market(results)['social_welfare']:,.0f}", "welfare", "modelled")


def _in_a_line(market: MarketReport, round: Round) -> str:
    parts = round.parts.values()
    words = [f"{sum(len(part.hired) for part in parts):,} winners"]
    if dropped := sum(len(part.dropped) for part in parts):
        words.append(f"{dropped:,} dropped")
    if late := sum(len(part.hiring.late) for part in parts):
        words.append(f"{late:,} late")
    if round.session:
        words.insert(0, f"session {round.session.number}{' (warm-up)' if round.warmup else ''}")
    words += market.sum_up(round)
    moved = sum(s.measured_link_bytes if s.measured else s.predicted_link_bytes for s in parts)
    words.append(f"{format_bytes(moved)} {market.subject.source}")
    words.append(f"{sum(part.overlay.flow_entries for part in parts):,} flow entries")
    return " · ".join(words)


def _groups(subject: Subject) -> Iterator[Table]:
    groups = welfare.of_groups(subject.results)
    if len(groups) > 1:
        means = "wins", "caught", "paid", "profit"
        yield Table(
            "groups",
            "Groups of owners",
            "Each owner's totals, on average.",
            [("Group", ""), ("Owners", ""), *((name.capitalize(), ",.1f") for name in means)],
            [(label, own["owners"], *(own[n] for n in means)) for label, own in groups.items()],
        )
