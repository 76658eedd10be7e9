"""A reverse market: its bids and payments, and what the consumer and the owners got of it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from bidding.welfare import consumer_utility
from flowbid.report import plots
from flowbid.report.document import Chart, Data, Spec, data
from flowbid.report.plots import GREEN, GREY, ORANGE, RED, ROUND, Measure, layer, lines, tips
from flowbid.report.subject import MOST_BIDS, Subject
from flowbid.results import ConsumerRound, Round, exports

_FATES = {"accepted": GREEN, "rejected": ORANGE, "caught": "#7b4fb5", "dropped": RED, "lost": GREY}
_MONEY = Measure("Money")


def fates(share: ConsumerRound) -> dict[str, str]:
    """Say what came of each winning bid."""
    assert share.judged
    return {
        o.bid.owner: "caught" if o.caught else "accepted" if o.accepted else "rejected"
        for o in share.judged.outcomes
    } | dict.fromkeys(share.dropped, "dropped")


def fate_colours(subject: Subject, field: str, but: str = "") -> Spec:
    """Colour the fates that this run has seen."""
    seen = {fate for share in subject.results.shares for fate in fates(share).values()}
    shown = [fate for fate in _FATES if fate in {*seen, "accepted", "lost"} - {but}]
    return plots.colours(field, shown, [_FATES[fate] for fate in shown])


def auctions(subject: Subject) -> Iterator[Chart]:
    rounds = subject.results.rounds
    yield _bids(subject)
    yield lines(
        "payments",
        "Payments",
        "What each round's winners were paid, what they had asked, and what training cost them.",
        ROUND,
        _MONEY,
        {
            "paid": subject.by_round(lambda row: row.paid),
            "asked": ((r.number, sum(o.price or 0 for o in r.owners if o.won)) for r in rounds),
            "private cost": ((r.number, sum(o.cost for o in r.owners if o.won)) for r in rounds),
        },
    )


def returns(subject: Subject) -> Iterator[Chart]:
    rows, budget = subject.rows, subject.settings.get("market.budget")
    spent = list(itertools.accumulate(row.paid for row in rows))
    spending = {"paid": [(row.round, paid) for row, paid in zip(rows, spent, strict=True)]}
    caption = "All payments so far. The scenario sets no budget."
    if isinstance(budget, int | float):
        each_round = subject.settings.get("market.budget_per") == "round"
        spending["budget"] = [(r.round, budget * (r.round if each_round else 1)) for r in rows]
        caption = f"All payments so far, against {budget:,g} a {'round' if each_round else 'run'}."
    yield lines("spending", "Spending", caption, ROUND, Measure("Paid so far"), spending)

    value = subject.results.started.value
    utilities = (
        (row.round, consumer_utility(value, row.quality, paid))
        for row, paid in zip(rows, spent, strict=True)
        if row.quality is not None
    )
    yield lines(
        "return",
        "The consumer's return",
        f"The model's worth, {value:,g} times its quality, less all payments so far.",
        ROUND,
        Measure("Consumer utility, modelled", zero=False),
        {"utility": utilities},
    )
    yield _profits(subject)


def _bids(subject: Subject) -> Chart:
    frames = {round.number: {"rows": _bid_rows(round)} for round in subject.stops}
    rank = plots.count("Bids, winners first, then by score", zero=False)
    most = max(len(share.auction.bids) for share in subject.results.shares if share.auction)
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
    books = (settled for round in subject.stops for settled in round.owners)
    highest = max((max(own.price or 0, own.payment) for own in books), default=1)
    bid = Measure("Bid (dot) and payment (bar)").on("bid", domain=[0, highest], nice=True)
    colour = fate_colours(subject, "fate")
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


def _bid_rows(round: Round) -> Data:
    (share,) = round.shares.values()
    known = fates(share)
    bids = sorted(exports.bid_rows(share), key=lambda b: (b.owner not in known, -(b.score or 0)))
    ranked = list(enumerate(bids, start=1))
    won, lost = ranked[: len(known)], ranked[len(known) :]
    rows = (
        (rank, b.owner, known.get(b.owner, "lost"), b.samples, b.price, b.payment, b.quality)
        for rank, b in (*plots.thinned(won, MOST_BIDS), *plots.thinned(lost, MOST_BIDS))
    )
    return data("rank owner fate samples bid paid quality", rows)


def _profits(subject: Subject) -> Chart:
    profits, groups = defaultdict[str, float](float), {}
    for round in subject.results.rounds:
        for settled in (own for own in round.owners if own.won):
            profits[settled.owner] += settled.profit
            groups[settled.owner] = settled.group
    ranked = list(enumerate(sorted(profits, key=lambda owner: -profits[owner]), start=1))
    rows = ((n, o, groups[o], profits[o]) for n, o in plots.thinned(ranked, MOST_BIDS))
    profit = Measure("Profit, modelled")
    labels = sorted(set(groups.values()))
    few = 1 < len(labels) <= len(plots.PALETTE)
    colour = plots.colours("group", labels) if few else {"value": plots.BLUE}
    mark = {"type": "rule", "strokeWidth": max(1, min(14, 220 / max(len(ranked), 1)))}
    spec = plots.frame(
        layer(
            "rows",
            mark,
            x=plots.count("Owners that ever won, by profit", zero=False).across("rank"),
            y=profit.on("profit"),
            y2={"datum": 0},
            color=colour,
            tooltip=tips(owner="Owner", group="Group", profit=profit),
        )
    )
    caption = "Each owner's payments less its private costs, over the whole run."
    caption += f" At most {MOST_BIDS} evenly spaced owners are drawn." * (len(ranked) > MOST_BIDS)
    sets = {"rows": data("rank owner group profit", rows)}
    return Chart("profits", "The owners' profits", caption, spec, sets)
