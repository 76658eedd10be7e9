"""The functions of the C library that Python does not offer."""

import ctypes
import os

_LIBRARY = ctypes.CDLL(None, use_errno=True)
_PR_SET_THP_DISABLE = 41


def call(function: str, *arguments: int | None) -> int:
    result: int = getattr(_LIBRARY, function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def release_free_memory() -> None:
    """Return to the kernel what this process has freed."""
    call("malloc_trim", 0)


def disable_huge_pages() -> None:
    """Keep those that this process has, but give it and its children no more."""
    call("prctl", _PR_SET_THP_DISABLE, 1, 0, 0, 0)
