"""What was learnt, and what it took to get there."""

from collections.abc import Iterator

from flowbid.report import plots
from flowbid.report.document import Chart, Table
from flowbid.report.plots import ACCURACY, ROUND, Measure, bars, lines
from flowbid.report.subject import Subject
from flowbid.results.targets import target_rows

SESSION = plots.count("Session", zero=False)
CLOCK = Measure("Experiment clock (s)")


def of_one_model(subject: Subject) -> Iterator[Chart | Table]:
    rows = subject.rows
    yield lines(
        "accuracy",
        "Accuracy by round",
        "Of the global model, measured. The market sees only the validation set.",
        ROUND,
        plots.share("Accuracy"),
        {
            "test set": ((row.round, row.accuracy) for row in rows),
            "validation set": ((row.round, row.quality) for row in rows),
        },
    )
    yield lines(
        "accuracy-by-clock",
        "Accuracy by time",
        f"The clock adds {subject.source} transfers to modelled training.",
        CLOCK,
        ACCURACY,
        {"test set": ((row.clock_seconds, row.accuracy) for row in rows)},
    )
    yield lines(
        "participation",
        "Who trained",
        "Owners that bid, that won, and whose models were accepted.",
        ROUND,
        plots.count("Owners"),
        {
            "bid": ((row.round, row.bids) for row in rows),
            "won": ((row.round, row.winners) for row in rows),
            "accepted": ((row.round, row.accepted) for row in rows),
        },
    )
    if reached := [row for row in target_rows(subject.results) if row.rounds]:
        yield Table(
            "targets",
            "To reach each target",
            "What it took to first reach each accuracy in the scenario's targets.",
            [
                ("Accuracy", ".1%"),
                ("Rounds", ""),
                ("Paid", ",.1f"),
                (f"Link MB, {subject.source}", ",.1f"),
                ("Experiment clock (s)", ",.2f"),
            ],
            [
                (
                    r.accuracy,
                    r.rounds,
                    r.paid,
                    (r.link_bytes or r.predicted_link_bytes or 0) / 1e6,
                    r.clock_seconds,
                )
                for r in reached
            ],
        )


def of_sessions(subject: Subject) -> Iterator[Chart]:
    models: dict[str, dict[int, list[float]]] = {label: {} for label in subject.labels.values()}
    for row in subject.rows:
        if row.session and row.accuracy is not None:
            models[subject.labels[row.consumer]].setdefault(row.session, []).append(row.accuracy)
    last = {label: own[max(own)] for label, own in models.items() if own}
    yield lines(
        "accuracy",
        "Accuracy by session",
        "Each session after the warm-up trains a fresh model. This is where each ended, measured.",
        SESSION,
        ACCURACY,
        {label: [(n, curve[-1]) for n, curve in own.items()] for label, own in models.items()},
    )
    yield lines(
        "accuracy-by-round",
        "Accuracy in the last session",
        "After each round of training on the owners that the consumer had bought.",
        plots.count("Round of the session", zero=False),
        ACCURACY,
        {label: list(enumerate(curve, start=1)) for label, curve in last.items()},
    )
    finals = {label: curve[-1] for label, curve in last.items()}
    measure = ACCURACY._replace(zero=True)
    yield bars("last-accuracy", "The last models", "Measured on the test set.", measure, finals)
