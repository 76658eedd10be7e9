"""What a user touches: the scenario, the command line, the two backends and the results.

From Python, `flowbid.run` runs a scenario and `flowbid.load` opens a run folder.
"""

import importlib
from typing import TYPE_CHECKING

from flowbid import shadowing

if TYPE_CHECKING:
    from flowbid.api import InputError, Run, RunError, load, run

__all__ = ["InputError", "Run", "RunError", "load", "run"]

shadowing.bind_our_packages()


def __getattr__(name: str) -> object:
    """Import the API on first use, since every command and host imports this package."""
    if name not in __all__:
        raise AttributeError(f"module 'flowbid' has no attribute {name!r}")
    return getattr(importlib.import_module("flowbid.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
