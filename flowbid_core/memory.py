"""Sparing a process needless work on its memory."""

import contextlib
import gc
from collections.abc import Iterator

import numpy as np


@contextlib.contextmanager
def lasting() -> Iterator[None]:
    """Hide all that exists at the end of the block, such as torch, from the garbage collector.

    Its pages then stay shared after a fork.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_blocks() -> None:
    """Stop glibc from handing back what a round frees, only to fault it in again in the next.

    It keeps up to twice the largest block that was ever freed, and counts blocks under 32 MiB.
    """
    np.empty(31 * 2**20, np.uint8)
