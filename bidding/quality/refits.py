"""How many rounds the controller expects a target quality to take: stage II, step iii."""

from dataclasses import dataclass

from bidding.quality.forecast import LEAST_ROUNDS, MOST_ROUNDS, Forecast

_BEFORE_DOUBT = 10
"""Before this round, two poor ones look like a ceiling, so no target is called unreachable."""


@dataclass(frozen=True)
class Refit:
    """`rounds` counts from the run's start, and is None if the target looks unreachable."""

    target: float
    rounds: int | None
    ceiling: float
    given_up: bool


class Refits:
    """Gives up after `patience` refits in a row that find the target unreachable, or never."""

    def __init__(self, target: float, patience: int | None = None) -> None:
        self._target = target
        self._patience = patience
        self._qualities: list[float] = []
        self._doubts = 0

    def refit(self, quality: float) -> Refit | None:
        """Take a round's quality. Return None if that meets the target, or is too early to tell."""
        self._qualities.append(quality)
        done = len(self._qualities)
        if quality >= self._target or done < LEAST_ROUNDS:
            return None
        forecast = Forecast.of(self._qualities)
        rounds = forecast.rounds_to(self._target)
        if not rounds and done < _BEFORE_DOUBT:
            return None
        self._doubts = 0 if rounds else self._doubts + 1
        return Refit(
            self._target,
            rounds and max(rounds, done + 1),  # the curve may be there before the model is
            ceiling=forecast.quality(MOST_ROUNDS),
            given_up=self._patience is not None and self._doubts >= self._patience,
        )
