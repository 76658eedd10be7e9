"""A forward market: its sales, and what each consumer made of its budget."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from bidding.forward.events import SessionSold
from flowbid.report import plots
from flowbid.report.document import Chart, Data, Table
from flowbid.report.learning import SESSION, of_sessions
from flowbid.report.market import MarketReport
from flowbid.report.plots import Measure, bars, layer, lines, tips
from flowbid.report.subject import MOST_BIDS, Subject
from flowbid.results import Round
from flowbid.results.forward import ForwardResults, auctions, utilities_of

REVENUE, ROI = Measure("Revenue"), Measure("ROI (revenue / spent)", ".3f")
_LOT = plots.count("Lot, in the order of sale", zero=False)


class _Sale(NamedTuple):
    """`spent` is what the winner had then spent in the session."""

    lot: int
    owner: str
    winner: str
    bid: int
    price: int
    utility: float | None
    spent: int


class ForwardReport(MarketReport):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        assert isinstance(subject.results.market, ForwardResults)
        self._market = subject.results.market

    def learning(self) -> Iterator[Chart | Table]:
        return of_sessions(self.subject)

    def auctions(self) -> Iterator[Chart | Table]:
        return _auctions(self.subject, self._market.terms.warmup_sessions)

    def returns(self) -> Iterator[Chart | Table]:
        return _returns(self.subject, self._market)

    def bidder_faults(self) -> Iterator[tuple[int, str]]:
        for fault in self._market.faults:
            often = f" ({fault.times:,} times)" if fault.times > 1 else ""
            yield fault.round, f"{self.subject.labels[fault.consumer]} {fault.fault}{often}"

    def sum_up(self, round: Round) -> list[str]:
        return []


def _auctions(subject: Subject, warmup_sessions: int) -> Iterator[Chart]:
    firsts = {stop.session.number: stop.number for stop in reversed(subject.stops) if stop.session}
    sold = {
        auction.session: _sales(subject, round, auction)
        for round, auction in auctions(subject.results.rounds)
    }
    frames = {
        first: {"rows": Data(_Sale._fields, plots.thinned(sold[session], MOST_BIDS))}
        for session, first in firsts.items()
    }
    # Axes span all sessions, so that they hold still under the slider.
    sales = [sale for session in firsts for sale in sold[session]]

    def span(field: str) -> list[float]:
        values = [getattr(sale, field) or 0 for sale in sales]
        return [min([0, *values]), max(values, default=1)]

    crowded = any(len(sold[session]) > MOST_BIDS for session in firsts)
    thin = f" At most {MOST_BIDS} evenly spaced sales are drawn." if crowded else ""
    price, utility = Measure("Price"), Measure("Utility, measured", ".4f")
    spent = Measure("Spent in the session")
    colour = plots.colours("winner", subject.labels.values())
    tooltip = tips(owner="Owner", winner="Winner", bid=Measure("Bid"), price=price, utility=utility)
    x = utility.across("utility", domain=span("utility"))
    y = price.on("price", domain=span("price"))
    dot = {"type": "circle", "size": 36, "opacity": 0.9}
    spec = plots.frame(layer("rows", dot, x=x, y=y, color=colour, tooltip=tooltip))
    caption = "Each owner that this session sold: what it proved to be worth, and what it fetched."
    yield Chart("sales", "The session's sales", caption + thin, spec, {}, frames)

    x, y = _LOT.across("lot", domain=span("lot")), spent.on("spent", domain=span("spent"))
    step = {"type": "line", "interpolate": "step-after", "strokeWidth": 1.4}
    spec = plots.frame(
        layer("rows", step, x=x, y=y, color=colour),
        layer("rows", dot | {"size": 16}, x=x, y=y, color=colour, tooltip=tooltip),
    )
    caption = "How fast each consumer spent in this session. A dot is a purchase."
    yield Chart("pacing", "The session's spending", caption + thin, spec, {}, frames)

    means = {
        "price": [(n, fmean(sale.price for sale in own)) for n, own in sold.items() if own],
        "winning bid": [(n, fmean(sale.bid for sale in own)) for n, own in sold.items() if own],
    }
    caption = "Means over each session's sales."
    if warmup_sessions:
        caption += f" The warm-up ends with session {warmup_sessions}."
    yield lines("prices", "Prices", caption, SESSION, Measure("Money"), means)


def _returns(subject: Subject, market: ForwardResults) -> Iterator[Chart | Table]:
    if not subject.results.scored:
        return
    own = {subject.labels[r.consumer]: r for r in market.consumer_rows()}
    revenues = {label: row.revenue for label, row in own.items()}
    yield bars("revenue", "Revenue", "The worth of all that each bought.", REVENUE, revenues)
    rois = {label: row.roi for label, row in own.items()}
    yield bars("roi", "Return on investment", "Above 1, buying paid off.", ROI, rois)
    budgets = dict(zip(own, _budgets(subject), strict=False))
    used = {label: own[label].spent / budget for label, budget in budgets.items() if budget}
    measure = plots.share("Share of the budget spent")._replace(zero=True)
    yield bars("budgets", "Budgets", "What each spent of what it was given.", measure, used)
    shown = subject.metric
    yield Table(
        "consumers",
        "Consumers",
        f"After the warm-up. {shown.title} is that of each one's last model.",
        [
            ("Consumer", ""),
            ("Wins", ""),
            ("Budget", ""),
            ("Spent", ""),
            ("Revenue", ",.1f"),
            ("ROI", ".2f"),
            ("Samples", ""),
            ("Price per 1,000 samples", ",.1f"),
            (shown.title, shown.style),
            (f"Link MB, {subject.source}", ",.1f"),
        ],
        [
            (
                label,
                row.wins,
                budgets.get(label),
                row.spent,
                row.revenue,
                row.roi,
                row.samples,
                row.price_per_1000_samples,
                row.metric,
                (row.predicted_link_bytes if row.link_bytes is None else row.link_bytes) / 1e6,
            )
            for label, row in sorted(own.items(), key=lambda item: -item[1].revenue)
        ],
    )


def _sales(subject: Subject, opening: Round, sold: SessionSold) -> list[_Sale]:
    spent, sales = dict.fromkeys(subject.labels, 0), []
    for lot, sale in enumerate(sold.sales, start=1):
        if (winner := sale.winner) and (price := sale.price) is not None:
            spent[winner] += price
            utility = utilities_of(opening.parts[winner]).get(sale.owner)
            label, bid = subject.labels[winner], sale.bids[winner]
            sales.append(_Sale(lot, sale.owner, label, bid, price, utility, spent[winner]))
    return sales


def _budgets(subject: Subject) -> list[int]:
    """Return what each consumer has been given since the warm-up, if the scenario is there."""
    settings = subject.settings
    sessions = len(auctions(subject.results.scored))
    times = sessions if settings.get("market.budget_per") == "session" else 1
    entries = settings.get("market.bidders", ())
    return [times * entry.get("budget", settings["market.budget"]) for entry in entries]
