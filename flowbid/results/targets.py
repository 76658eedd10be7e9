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
        for consumer, share in round.shares.items():
            models.setdefault((consumer, round.session_number), []).append(share)
    for (consumer, session), shares in models.items():
        for target in results.started.targets:
            row = TargetRow(consumer, session, target)
            if taken := _until(target, shares):
                measured = sum(share.measured_link_bytes for share in taken)
                row = row._replace(
                    rounds=len(taken),
                    clock_seconds=taken[-1].clock,
                    limited_by=slowest_part(taken),
                    link_bytes=measured if results.measured else None,
                    predicted_link_bytes=sum(share.predicted_link_bytes for share in taken),
                    paid=sum(share.paid for share in taken),
                )
            yield row


def _until(target: float, shares: Sequence[ConsumerRound]) -> Sequence[ConsumerRound]:
    for count, share in enumerate(shares, start=1):
        if share.model.score and share.model.score.accuracy >= target:
            return shares[:count]
    return ()
