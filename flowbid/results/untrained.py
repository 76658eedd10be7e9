"""Why a consumer's model never changed, if it never did."""

from collections import Counter
from collections.abc import Iterator

from flowbid.results import ConsumerRound, Results

_NOT_FINITE = "not finite"


def lines(results: Results) -> Iterator[str]:
    for consumer in results.started.consumers:
        if why := reason(results, consumer):
            yield f"{consumer}'s model was never trained: {why}."


def reason(results: Results, consumer: str) -> str | None:
    rounds = results.scored
    parts = [round.parts[consumer] for round in rounds]
    if not rounds or any(part.accepted and part.quorate for part in parts):
        return None
    if any(part.hired for part in parts):
        return _none_accepted(results, parts)
    return results.market.why_none_hired(consumer)


def _none_accepted(results: Results, parts: list[ConsumerRound]) -> str:
    hired = {owner for part in parts for owner in part.hired}
    incidents = (i for round in results.scored for i in round.incidents)
    outcomes = Counter(
        f"dropped, as {i.detail}" for i in incidents if i.kind == "dropped" and i.subject in hired
    )
    outcomes.update(f"caught on {lie}" for part in parts for lie in part.hiring.caught.values())
    outcomes["late"] = sum(len(part.hiring.late) for part in parts)
    outcomes["accepted, but too few for training.quorum"] = sum(part.accepted for part in parts)
    told = "; ".join(f"{count:,} {fate}" for fate, count in (+outcomes).most_common())
    hint = "; if training diverged, lower training.learning_rate" if _NOT_FINITE in told else ""
    return f"of {sum(len(part.hired) for part in parts):,} local models, {told}{hint}"
