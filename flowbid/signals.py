"""The signals that stop a run, which then saves its finished rounds."""

import contextlib
import signal
from collections.abc import Callable, Iterator

# Windows, where the simulator runs, has no SIGHUP.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(BaseException):
    """As KeyboardInterrupt, for a polite kill or a closed terminal. It holds the number."""


def raise_on_termination() -> None:
    def terminate(number: int, _frame: object) -> None:
        raise Terminated(number)

    for number in _TERMINATING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, terminate)


@contextlib.contextmanager
def handling(number: int, handler: Callable[[int], object]) -> Iterator[None]:
    previous = signal.signal(number, lambda number, _frame: handler(number))
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Put off Ctrl-C and termination until the block is done, so that its files agree."""
    pending: list[int] = []
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, *_TERMINATING):
            stack.enter_context(handling(number, pending.append))
        yield
    if pending:
        signal.raise_signal(pending[0])
