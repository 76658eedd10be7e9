"""The search for Eq. 21's minimum, with as few pilots as will do.

One short pilot screens a choice. The search moves to the best that it has seen until no neighbour
is better, and then confirms that one on new seeds, so that the luck which picked it does not also
enter its prediction. If it then falls behind, the search goes on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from bidding.quality.equations import cheapest
from flowbid.experiments.plan.choices import Choice, Choices
from flowbid.experiments.plan.curves import Evidence

_FINALISTS = 3


class Trials(Protocol):
    def screen(self, choices: Sequence[Choice]) -> Mapping[Choice, Evidence]: ...

    def confirm(self, choice: Choice) -> Evidence: ...


@dataclass(frozen=True)
class Findings:
    """`evidence` holds every choice that was tried, best first."""

    chosen: Choice
    evidence: dict[Choice, Evidence]
    confirmed: list[Choice]


def search(target: float, choices: Choices, trials: Trials) -> Findings:
    known = dict(trials.screen([choices.start]))
    confirmed: list[Choice] = []

    def reaches(choice: Choice) -> bool:
        return known[choice].cautious_payments(target) is not None

    def untried(near: Sequence[Choice]) -> list[Choice]:
        return list(dict.fromkeys(choice for choice in near if choice not in known))

    while True:
        best = _ranked(known, target)[0]
        hopeless = not reaches(best)
        if new := untried(choices.near(best)) or untried(choices.near(best, any_size=hopeless)):
            known |= trials.screen(new)
            continue
        if best in confirmed:
            break
        # Choices that screened exactly alike are one, as sizes are if the mechanism hires everyone.
        alike = [c for c in known if c not in confirmed and known[c] == known[best]]
        known |= dict.fromkeys(alike, trials.confirm(best))
        confirmed.append(best)
        if len(confirmed) >= _FINALISTS and any(map(reaches, confirmed)):
            break
    ranked = _ranked(known, target)
    chosen = next(choice for choice in ranked if choice in confirmed)
    return Findings(chosen, {choice: known[choice] for choice in ranked}, confirmed)


def _ranked(known: Mapping[Choice, Evidence], target: float) -> list[Choice]:
    """Put first those that reach the target, by payment, and then the rest.

    The rest go by the quality seen, since the steepest forecast is only the slowest starter's.
    """
    payments = {choice: known[choice].cautious_payments(target) for choice in sorted(known)}
    able = cheapest({choice: paid for choice, paid in payments.items() if paid is not None})
    others = (choice for choice, paid in payments.items() if paid is None)
    return [*able, *sorted(others, key=lambda choice: -known[choice].quality_seen())]
