"""The signals that stop a run, which then saves its finished rounds."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator

# Windows, where the simulator runs, has no SIGHUP.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
if sys.platform == "win32":
    _OVERDUE = signal.SIGBREAK
else:  # not SIGALRM, which times a bidder
    _OVERDUE = signal.SIGUSR1


class Terminated(BaseException):
    """As KeyboardInterrupt, for SIGTERM or a closed terminal. It holds the number."""


def raise_on_termination() -> None:
    def terminate(number: int, _frame: object) -> None:
        raise Terminated(number)

    for number in _TERMINATING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, terminate)


def send_to_self(number: int) -> None:
    """Have the main thread handle a signal, from any thread."""
    if sys.platform == "win32":  # where os.kill would end the process at once
        signal.raise_signal(number)
    else:  # which also wakes the main thread from a system call
        signal.pthread_kill(threading.main_thread().ident or 0, number)


class Overdue(BaseException):
    """Not an Exception, so that a plug-in's own `except Exception` lets it through."""


@contextlib.contextmanager
def limited(seconds: float) -> Iterator[None]:
    """Raise Overdue in a block of the main thread that takes longer."""

    def interrupt(_number: int) -> None:
        raise Overdue

    timer = threading.Timer(seconds, send_to_self, [_OVERDUE])
    timer.daemon = True  # Ctrl-C may come on any line, and Python's exit would wait for it
    with handling(_OVERDUE, interrupt):
        try:
            timer.start()
            yield
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()


@contextlib.contextmanager
def handling(number: int, handler: Callable[[int], object]) -> Iterator[None]:
    previous = signal.signal(number, lambda number, _frame: handler(number))
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Delay Ctrl-C and termination until the block is done, so that its files agree."""
    pending: list[int] = []
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, *_TERMINATING):
            stack.enter_context(handling(number, pending.append))
        yield
    if pending:
        signal.raise_signal(pending[0])
