"""What it took each consumer's model to reach the scenario's target accuracies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowbid.results import ConsumerRound, Results, slowest_part


class TargetRow(NamedTuple):
    """All from `rounds` on is None for a target that was not reached."""

    consumer: str
    session: int | None
    accuracy: float
    rounds: int | None = None
    clock_seconds: float | None = None
    limited_by: str | None = None
    link_bytes: int | None = None
    predicted_link_bytes: int | None = None
    paid: float | None = None


def target_rows(results: Results) -> Iterator[TargetRow]:
    """Each session starts a fresh model, so each has rows of its own."""
    models: dict[tuple[str, int | None], list[ConsumerRound]] = {}
    for round in results.scored:
        for consumer, part in round.parts.items():
            models.setdefault((consumer, round.session_number), []).append(part)
    for (consumer, session), parts in models.items():
        for target in results.started.targets:
            row = TargetRow(consumer, session, target)
            if taken := _until(target, parts):
                measured = sum(part.measured_link_bytes for part in taken)
                row = row._replace(
                    rounds=len(taken),
                    clock_seconds=taken[-1].clock,
                    limited_by=slowest_part(taken),
                    link_bytes=measured if results.measured else None,
                    predicted_link_bytes=sum(part.predicted_link_bytes for part in taken),
                    paid=sum(part.paid for part in taken),
                )
            yield row


def _until(target: float, parts: Sequence[ConsumerRound]) -> Sequence[ConsumerRound]:
    for count, part in enumerate(parts, start=1):
        if part.model.score and part.model.score.accuracy >= target:
            return parts[:count]
    return ()
