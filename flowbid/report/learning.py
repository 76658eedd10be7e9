"""What was learnt, and what it took to get there."""

from collections.abc import Iterator

from flowbid.report import plots
from flowbid.report.document import Chart, Table
from flowbid.report.plots import ROUND, Measure, bars, lines
from flowbid.report.subject import Subject
from flowbid.results.targets import target_rows

SESSION = plots.count("Session", zero=False)
CLOCK = Measure("Experiment clock (s)")


def of_one_model(subject: Subject) -> Iterator[Chart | Table]:
    rows, shown, name = subject.rows, subject.metric, subject.results.started.metric.name
    parts = subject.results.parts
    scores = {part.model.round: score for part in parts if (score := part.model.score)}
    yield lines(
        shown.slug,
        f"{shown.title} by round",
        f"Of the global model, measured. The market sees only the validation set.{shown.hint}",
        ROUND,
        shown.on_any_set,
        {
            "test set": ((row.round, row.metric) for row in rows),
            "validation set": ((n, score.validation.get(name)) for n, score in scores.items()),
        },
    )
    yield lines(
        f"{shown.slug}-by-clock",
        f"{shown.title} by time",
        "The clock is all the time that passed, with training at its modelled speed."
        if subject.results.started.real_time
        else f"The clock adds {subject.source} transfers to modelled training.",
        CLOCK,
        shown.on_test_set,
        {"test set": ((row.clock_seconds, row.metric) for row in rows)},
    )
    if any(score.quality != score.validation.get(name) for score in scores.values()):
        yield lines(
            "quality",
            "Quality by round",
            "What the market goes by: the task's measure from 0 to 1, on the validation set.",
            ROUND,
            plots.share("Quality"),
            {"validation set": ((row.round, row.quality) for row in rows)},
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
    yield from _last_metrics(subject)
    if reached := [row for row in target_rows(subject.results) if row.rounds]:
        yield Table(
            "targets",
            "To reach each target",
            f"What it took to first reach each target for {name}, on the test set.",
            [
                (shown.title, shown.style or ",.10g"),
                ("Rounds", ""),
                ("Paid", ",.1f"),
                (f"Link MB, {subject.source}", ",.1f"),
                ("Experiment clock (s)", ",.2f"),
            ],
            [
                (
                    r.metric,
                    r.rounds,
                    r.paid,
                    (r.link_bytes or r.predicted_link_bytes or 0) / 1e6,
                    r.clock_seconds,
                )
                for r in reached
            ],
        )


def of_sessions(subject: Subject) -> Iterator[Chart | Table]:
    shown = subject.metric
    models: dict[str, dict[int, list[float | None]]] = {n: {} for n in subject.labels.values()}
    for row in subject.rows:
        if row.session and row.quality is not None:
            models[subject.labels[row.consumer]].setdefault(row.session, []).append(row.metric)
    last = {label: own[max(own)] for label, own in models.items() if own}
    yield lines(
        shown.slug,
        f"{shown.title} by session",
        "Each session after the warm-up trains a fresh model. This is where each ended, measured."
        + shown.hint,
        SESSION,
        shown.on_test_set,
        {label: [(n, curve[-1]) for n, curve in own.items()] for label, own in models.items()},
    )
    yield lines(
        f"{shown.slug}-by-round",
        f"{shown.title} in the last session",
        "After each round of training on the owners that the consumer had bought.",
        plots.count("Round of the session", zero=False),
        shown.on_test_set,
        {label: list(enumerate(curve, start=1)) for label, curve in last.items()},
    )
    finals = {label: curve[-1] for label, curve in last.items()}
    measure = shown.on_test_set._replace(zero=True)
    caption = f"Measured on the test set.{shown.hint}"
    yield bars(f"last-{shown.slug}", "The last models", caption, measure, finals)
    yield from _last_metrics(subject)


def _last_metrics(subject: Subject) -> Iterator[Table]:
    scores = {label: subject.results.score_of(name) for name, label in subject.labels.items()}
    figures = {label: score.metrics for label, score in scores.items() if score}
    names = list(dict.fromkeys(name for own in figures.values() for name in own))
    if len(names) > 1:
        yield Table(
            "metrics",
            "All metrics",
            "Of each consumer's last model, measured on the test set.",
            [("Consumer", ""), *((name, "") for name in names)],
            [(label, *map(own.get, names)) for label, own in figures.items()],
        )
