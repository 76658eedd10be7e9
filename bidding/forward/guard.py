"""A guard around a bidder, so that no fault of the bidder can harm the auction.

One that raises, stalls, or bids NaN or a negative number is named, and makes no bid there.
"""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

from bidding.bidders.bidder import Bidder, Observation, Request, Terms
from bidding.bidders.history import History
from flowbid_core.errors import describe
from flowbid_core.plugins import Context
from flowbid_core.units import format_duration

# Or a bidder that always stalls would hold up every auction that is left.
_STALLS_IN_A_ROW = 3


class _Stalled(BaseException):
    """Not an Exception, so that a bidder's own `except Exception` lets it through."""


class BidderGuard:
    """`complain` is told of each fault, in words that follow the bidder's name."""

    def __init__(self, bidder: Bidder, timeout: float, complain: Callable[[str], None]) -> None:
        self._bidder = bidder
        self._timeout = timeout
        self._complain = complain
        self._stalls = {"bid": 0, "observe": 0}
        self._watched = False
        self._deadline = math.inf

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        """Fitting has no time limit. It also ends a suspension for stalling."""
        self._stalls = dict.fromkeys(self._stalls, 0)
        if hasattr(self._bidder, "fit"):
            try:
                self._bidder.fit(history, terms, context)
            except (Exception, SystemExit) as error:
                self._complain(f"raised {describe(error)} in fit")

    def bid(self, request: Request, context: Context) -> int | None:
        """Return a whole bid that the budget covers, or None for no bid."""
        bid = self._call("bid", lambda: float(self._bidder.bid(request, context)))
        if bid is None:
            return None
        if math.isnan(bid) or bid < 0:
            self._complain(f"bid {bid}")
            return None
        return int(min(bid, request.budget_left, request.terms.max_bid))

    def observe(self, observation: Observation, context: Context) -> None:
        if hasattr(self._bidder, "observe"):
            self._call("observe", lambda: self._bidder.observe(observation, context))

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Keep one alarm set for a block of many calls, each of which would set its own."""
        self._watched = True
        try:
            with _alarm(self._timeout, self._ring):
                yield
        finally:
            self._watched = False

    def _call[T](self, method: str, call: Callable[[], T]) -> T | None:
        if _STALLS_IN_A_ROW in self._stalls.values():
            return None
        try:
            if self._watched:
                answer = self._timed(call)
            else:
                with self.watched():
                    answer = self._timed(call)
        except _Stalled:
            self._stalls[method] += 1
            out = self._stalls[method] >= _STALLS_IN_A_ROW
            suspended = f", {_STALLS_IN_A_ROW} times in a row, and is out until it is fitted again"
            self._complain(
                f"stalled for {format_duration(self._timeout)} in {method}{suspended * out}"
            )
        except (Exception, SystemExit) as error:
            self._complain(f"raised {describe(error)} in {method}")
        else:
            self._stalls[method] = 0
            return answer
        return None

    def _timed[T](self, call: Callable[[], T]) -> T:
        deadline = self._deadline = time.monotonic() + self._timeout
        try:
            answer = call()
        finally:
            self._deadline = math.inf
        if time.monotonic() > deadline:  # where no alarm could interrupt it
            raise _Stalled
        return answer

    def _ring(self, _number: int, _frame: object) -> None:
        """Interrupt a call that is overdue, or else wait until one could be."""
        left = self._deadline - time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, left if 0 < left < self._timeout else self._timeout)
        if left <= 0:
            raise _Stalled


@contextlib.contextmanager
def _alarm(seconds: float, ring: Callable[[int, object], None]) -> Iterator[None]:
    """Call `ring` after `seconds` in the block, where signals can: on a Unix main thread."""
    if (
        not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
    ):
        yield
        return
    handler = signal.signal(signal.SIGALRM, ring)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        # `ring` sets the timer anew, so it is silenced first.
        signal.signal(signal.SIGALRM, lambda _number, _frame: None)
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
