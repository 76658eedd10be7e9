"""A market's part of a run's report."""

from collections.abc import Iterator

from flowbid.report import learning, payments, plots
from flowbid.report.document import Chart, Spec, Table
from flowbid.report.subject import Subject
from flowbid.results import ConsumerRound, Round
from flowbid.results.metrics import spelled


class MarketReport:
    """The defaults suit one consumer with one model. `legend` heads the map's winners."""

    legend = "Won by"

    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    def learning(self) -> Iterator[Chart | Table]:
        return learning.of_one_model(self.subject)

    def auctions(self) -> Iterator[Chart | Table]:
        yield payments.by_round(self.subject)

    def returns(self) -> Iterator[Chart | Table]:
        return payments.returns(self.subject)

    def bidder_faults(self) -> Iterator[tuple[int, str]]:
        """Yield the round and the words of each, for the timeline of faults."""
        return iter(())

    def sum_up(self, round: Round) -> list[str]:
        """Return the market's words for a round's line beside the slider."""
        (part,) = round.parts.values()
        words = [f"{part.accepted:,} accepted", f"paid {part.paid:,.1f}"]
        if score := part.model.score:
            results = self.subject.results
            metric = results.started.metric
            words.append(f"{metric.name} {spelled(metric, results.metric_of(score))}")
        return words

    def winners(self, part: ConsumerRound) -> dict[str, str]:
        """Return the name under which the map shows each winner."""
        return dict.fromkeys(part.hired, self.subject.labels[part.consumer])

    def winner_colours(self, field: str) -> Spec:
        return plots.colours(field, self.subject.labels.values())

    def consumer_colours(self, field: str) -> Spec | None:
        return self.winner_colours(field)


def report_of(subject: Subject) -> MarketReport:
    report: MarketReport = subject.results.kind.load("report")(subject)
    return report
