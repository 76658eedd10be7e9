"""When a process may fork itself and go on computing in both."""

import multiprocessing
import sys
import threading


class Sentry(threading.Thread):
    """A thread that only waits for another process to end, and so holds no library's lock."""


def make_it_the_default() -> None:
    """For a plug-in's own workers, as a DataLoader's. A new interpreter could not import it."""
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork", force=True)


def is_safe() -> bool:
    """Any other thread may hold a lock, which nothing would release in the fork."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    return sys.platform == "linux" and all(isinstance(thread, Sentry) for thread in others)
