"""How many cores this process should keep busy, and sharing work among them."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor


class _Delegated(threading.local):
    seconds = 0.0


_share: int | None = None
_delegated = _Delegated()
_waiting: set[int] = set()


def available() -> int:
    return _share or os.process_cpu_count() or 1


def limit(share: int) -> None:
    """Leave the other cores to the runs beside this one."""
    global _share
    _share = share


def spread[T, R](work: Callable[[T], R], items: Sequence[T], most: int | None = None) -> list[R]:
    """Return `work` of each item, done on up to `most` cores. No thread outlives the call."""
    threads = min(available(), len(items), most or len(items))
    if threads <= 1:
        return [work(item) for item in items]

    def timed(item: T) -> tuple[R, float]:
        began = cpu_seconds()
        return work(item), cpu_seconds() - began

    with ThreadPoolExecutor(threads) as pool:
        results, seconds = zip(*pool.map(timed, items), strict=True)
    charge(sum(seconds))
    return list(results)


def charge(seconds: float) -> None:
    """Count CPU time that was spent elsewhere for this thread."""
    _delegated.seconds += seconds


def cpu_seconds() -> float:
    """Return the CPU time of this thread, with that of the work that it has spread."""
    return time.thread_time() + _delegated.seconds


@contextlib.contextmanager
def waiting() -> Iterator[None]:
    """Mark this thread as one that waits for its turn, and so is not what holds a round up."""
    _waiting.add(threading.get_ident())
    try:
        yield
    finally:
        _waiting.discard(threading.get_ident())


def is_waiting(thread: threading.Thread) -> bool:
    return thread.ident in _waiting
