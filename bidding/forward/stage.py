"""A round's place among the sessions of a forward market."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """Where a round lies. Sessions count from 1, the warm-up included.

    `rounds` is how many the session has.
    """

    round: int
    session: int
    warmup: bool
    opens_session: bool
    closes_session: bool = True
    rounds: int = 1

    def earned(self, price: int, delivered: int) -> int:
        """Return what an owner has earned of its price, with so many rounds delivered."""
        return -(-price * delivered // self.rounds)
