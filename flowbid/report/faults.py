"""What went wrong in a run, and how the run answered, on a timeline of its rounds."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from msgspec.structs import replace

from flowbid.report import plots
from flowbid.report.document import Chart, Data, Table
from flowbid.report.market import report_of
from flowbid.report.plots import BLUE, GREEN, RED, ROUND, Measure, layer, tips
from flowbid.report.subject import Subject
from flowbid.terminal import views
from flowbid_core.events import FaultKind, Incident, Reaction

_ROLES = {"fault": RED, "repair": GREEN, "reaction": BLUE}
_REPAIRS = "link_up", "switch_up", "join"
_BIDDER = "bidder_fault"
_MOST_MARKS = 500


class _Mark(NamedTuple):
    """`at` is on the axis of rounds, where round n reaches from n - 1/2 to n + 1/2."""

    round: int
    seconds: float | None
    at: float
    kind: str
    role: str
    what: str


def parts(subject: Subject) -> Iterator[Chart | Table]:
    if not (marks := sorted(_marks(subject), key=lambda mark: mark.at)):
        return
    yield _timeline(subject, marks)
    caption = f"Seconds are {subject.source}, from the start of the round."
    columns = [("Round", ""), ("Seconds", ",.3f"), ("Kind", ""), ("What happened", "")]
    rows = [(mark.round, mark.seconds, mark.kind, mark.what) for mark in marks]
    yield Table("incidents", "Incidents", caption, columns, rows)


def _marks(subject: Subject) -> Iterator[_Mark]:
    for round in subject.results.rounds:
        lengths = (part.model.seconds for part in round.parts.values())
        length = max(*lengths, *(incident.seconds for incident in round.incidents), 1e-9)
        for incident in round.incidents:
            at = round.number + 0.8 * (incident.seconds / length - 0.5)
            what = _in_words(subject, incident)
            yield _Mark(
                round.number, incident.seconds, at, _spaced(incident.kind), _role(incident), what
            )
    for number, what in report_of(subject).bidder_faults():
        if number <= len(subject.results.rounds):
            yield _Mark(number, None, number - 0.4, _spaced(_BIDDER), "fault", what)


def _role(incident: Incident) -> str:
    if incident.kind in _REPAIRS:
        return "repair"
    return "fault" if incident.kind in get_args(FaultKind) else "reaction"


def _timeline(subject: Subject, marks: list[_Mark]) -> Chart:
    seen = {mark.kind for mark in marks}
    order = map(_spaced, (*get_args(FaultKind), _BIDDER, *get_args(Reaction)))
    kinds = plots.categories("kind", [kind for kind in order if kind in seen])
    kinds["axis"] |= {"grid": True}
    rounds = len(subject.results.rounds)
    shapes = {"domain": list(_ROLES), "range": ["cross", "triangle-up", "circle"]}
    colour = plots.colours("role", _ROLES, list(_ROLES.values()))
    shaded = Data(["from", "to"], [(n - 0.5, n + 0.5) for n in range(2, min(rounds, 100) + 1, 2)])
    x = ROUND._replace(axis={**ROUND.axis, "grid": False, "tickCount": min(rounds, 20)})
    across = x.on("at", domain=[0.5, rounds + 0.5], nice=False)
    band = {
        "type": "rect",
        "color": plots.GREY,
        "opacity": 0.1 if rounds <= 100 else 0,
        "aria": False,
    }
    spec = plots.frame(
        layer("shaded", band, x=across | {"field": "from"}, x2={"field": "to"}),
        layer(
            "rows",
            {"type": "point", "filled": True, "size": 90, "opacity": 0.9},
            x=across,
            y=kinds,
            color=colour,
            shape=colour | {"scale": shapes},
            tooltip=tips(what="What", round=ROUND, seconds=Measure("Seconds", ",.3f")),
        ),
        span=3,
        height=26 * len(seen),
    )
    caption = "Within its round's stripe, each mark lies as far in as it happened."
    if len(marks) > _MOST_MARKS:
        distinct = {(round(300 * mark.at / rounds), mark.kind): mark for mark in reversed(marks)}
        caption += " Of marks that would cover each other, the first is drawn."
        marks = list(reversed(distinct.values()))
    sets = {"rows": Data(_Mark._fields, marks), "shaded": shaded}
    return Chart("faults", "Timeline", caption, plots.with_cursor(spec), sets, span=3)


def _in_words(subject: Subject, incident: Incident) -> str:
    title = subject.network.title if subject.network else str
    named = " \N{EN DASH} ".join(map(title, incident.subject.split()))
    return views.in_words(replace(incident, subject=named))


def _spaced(kind: str) -> str:
    return kind.replace("_", " ")
