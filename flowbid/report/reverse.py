"""A reverse market in the report: each round's bids, and what came of them."""

from collections.abc import Iterator

from bidding.reverse.events import ModelsJudged
from bidding.reverse.messages import Outcome
from flowbid.report import plots
from flowbid.report.document import Chart, Data, Spec, Table, data
from flowbid.report.market import MarketReport
from flowbid.report.plots import GREEN, GREY, ORANGE, RED, Measure, layer, tips
from flowbid.report.subject import MOST_BIDS, Subject
from flowbid.results import ConsumerRound, Results, Round
from flowbid.results.reverse import AuctionRow, bid_rows

_AT_WORK = "at work"
_COLOURS = {
    "accepted": GREEN,
    "rejected": ORANGE,
    "caught": "#7b4fb5",
    "dropped": RED,
    "late": "#8c564b",
    _AT_WORK: "#1f77b4",
    "lost": GREY,
}


class ReverseReport(MarketReport):
    legend = "Winners"

    def auctions(self) -> Iterator[Chart | Table]:
        yield _bids(self.subject)
        yield from super().auctions()

    def winners(self, part: ConsumerRound) -> dict[str, str]:
        at_work = dict.fromkeys(part.overlay.routes, _AT_WORK) if part.has_slots else {}
        return at_work | _ended(part)

    def winner_colours(self, field: str) -> Spec:
        return _colours(self.subject, field, always={"accepted"})

    def consumer_colours(self, field: str) -> Spec | None:
        return None


def _ended(part: ConsumerRound) -> dict[str, str]:
    """Say what came of the work that ended in this round."""
    return {o.bid.owner: _fate(o) for o in part.events.get(ModelsJudged).outcomes}


def _fate(work: Outcome | AuctionRow) -> str:
    if work.delivered is None:
        return _AT_WORK
    if not work.delivered:
        return "late" if work.late else "dropped"
    return "caught" if work.caught else "accepted" if work.accepted else "rejected"


def _colours(subject: Subject, field: str, always: set[str]) -> Spec:
    """Colour the outcomes that this run has seen."""
    results = subject.results
    seen = {fate for part in results.parts for fate in _ended(part).values()}
    if any(part.has_slots for part in results.parts):
        seen.add(_AT_WORK)
    shown = [outcome for outcome in _COLOURS if outcome in seen | always]
    return plots.colours(field, shown, [_COLOURS[outcome] for outcome in shown])


def _bids(subject: Subject) -> Chart:
    frames = {round.number: {"rows": _bid_rows(subject.results, round)} for round in subject.stops}
    rank = plots.count("Bids, winners first, then by score", zero=False)
    most = max(part.hiring.bids or 0 for part in subject.results.parts)
    place = {
        "x": rank.across("rank", domain=[1, max(most, 2)]),
        "tooltip": tips(
            owner="Owner",
            fate="Result",
            samples=plots.count("Samples"),
            bid=Measure("Bid"),
            paid=Measure("Paid"),
            quality=plots.share("Quality"),
        ),
    }
    books = (settled for round in subject.results.rounds for settled in round.owners)
    highest = max((max(own.price or 0, own.payment) for own in books), default=1)
    bid = Measure("Bid (dot) and payment (bar)").on("bid", domain=[0, highest], nice=True)
    colour = _colours(subject, "fate", always={"accepted", "lost"})
    dot = max(8, min(45, 4000 // max(most, 1)))
    was_paid = {"filter": "datum.paid > 0"}
    spec = plots.frame(
        layer(
            "rows",
            {"type": "rule", "strokeWidth": dot / 6, "opacity": 0.35},
            was_paid,
            y=bid | {"field": "paid"},
            y2={"datum": 0},
            color=colour,
            **place,
        ),
        layer("rows", {"type": "circle", "size": dot, "opacity": 1}, y=bid, color=colour, **place),
        span=2,
    )
    caption = "Each bid of this round, and what its owner was paid."
    if most > MOST_BIDS:
        caption += f" At most {MOST_BIDS} winning and as many losing bids are drawn."
    return Chart("bids", "The round's auction", caption, spec, {}, frames, span=2)


def _bid_rows(results: Results, round: Round) -> Data:
    (part,) = round.parts.values()
    known = {bid.owner: _fate(bid) for bid in bid_rows(results, part) if bid.won}
    bids = sorted(bid_rows(results, part), key=lambda b: (b.owner not in known, -(b.score or 0)))
    ranked = list(enumerate(bids, start=1))
    won, lost = ranked[: len(known)], ranked[len(known) :]
    rows = (
        (rank, b.owner, known.get(b.owner, "lost"), b.samples, b.price, b.payment, b.quality)
        for rank, b in (*plots.thinned(won, MOST_BIDS), *plots.thinned(lost, MOST_BIDS))
    )
    return data("rank owner fate samples bid paid quality", rows)
