"""Texts that are slow to make, stored in the user's cache."""

import contextlib
import os
from collections.abc import Callable

import platformdirs


def text(name: str, make: Callable[[], str]) -> str:
    """Runs side by side may ask at once. A cache that cannot be written only costs time."""
    file = platformdirs.user_cache_path("flowbid") / name
    with contextlib.suppress(OSError):
        return file.read_text("utf-8")
    made = make()
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(made, "utf-8")
        partial.replace(file)
    return made
