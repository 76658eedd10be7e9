"""What one consumer paid, and what it and the owners got for it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from bidding.welfare import consumer_utility
from flowbid.report import plots
from flowbid.report.document import Chart, data
from flowbid.report.plots import ROUND, Measure, layer, lines, tips
from flowbid.report.subject import MOST_BIDS, Subject


def by_round(subject: Subject) -> Chart:
    rounds = subject.results.rounds
    return lines(
        "payments",
        "Payments",
        "What each round's winners were paid, what they had asked, and what training cost them.",
        ROUND,
        Measure("Money"),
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
    if len(ranked) > MOST_BIDS:
        caption += f" At most {MOST_BIDS} evenly spaced owners are drawn."
    sets = {"rows": data("rank owner group profit", rows)}
    return Chart("profits", "The owners' profits", caption, spec, sets)
