"""The consumer's budget, which the auctioneer holds, so that no mechanism can exceed it."""

import math


class Budget:
    def __init__(self, budget: float | None, each_round: bool) -> None:
        self._budget = math.inf if budget is None else budget
        self._each_round = each_round
        self._spent: list[float] = []

    @property
    def left(self) -> float:
        return max(0.0, self._budget - sum(self._spent))

    @property
    def low(self) -> bool:
        """Whether a whole run's budget has less left than some round has cost."""
        return self.left < max(self._spent, default=0.0)

    def covers(self, payments: dict[str, float]) -> bool:
        """Whether these are within what is left, but for rounding."""
        return self._excess(payments) <= 1e-9 * self._budget

    def pay(self, payments: dict[str, float]) -> dict[str, float]:
        """Book payments that it covers. The largest gives up whatever rounding has added."""
        payments = dict(payments)
        while (excess := self._excess(payments)) > 0:
            largest = max(payments, key=payments.__getitem__)
            payments[largest] = max(0.0, payments[largest] - excess)
        if not self._each_round:
            self._spent.append(sum(payments.values()))
        return payments

    def _excess(self, payments: dict[str, float]) -> float:
        return sum([*self._spent, sum(payments.values())]) - self._budget
