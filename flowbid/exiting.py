"""Ending the process without waiting for torch to be unloaded, or for training to end.

Python's own exit waits for a thread that is training, which nothing can stop, so Ctrl-C would hang.
It also spends a few tenths of a second on torch's modules. And if a plug-in has used a class of
torch.optim, triton then reports on stderr that it has leaked whatever `memory.lasting` froze.
"""

import atexit
import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator
from typing import NoReturn

WORKING = "working for "
"""How the name of a thread starts while it does a simulated host's work."""


@contextlib.contextmanager
def briskly() -> Iterator[None]:
    """Wrap a whole command. After a crash, Python ends it as usual."""
    status: int | None = None

    def exit_last() -> None:
        if status is not None and "torch" in sys.modules:
            _exit_now(status)

    atexit.register(exit_last)  # before any library's handler, so that it runs after them
    try:
        yield
    except SystemExit as ended:
        if not isinstance(ended.code, int | None):  # a message, which Python prints
            raise
        status = ended.code or 0
        if any(t.name.startswith(WORKING) for t in threading.enumerate()):
            _exit_now(status)  # Python would wait for it, and nothing can stop it
        raise


def _exit_now(status: int) -> NoReturn:
    # Spelt out, as importing imports.PLUGIN_PREFIX would slow --help.
    plugins = [m for name, m in list(sys.modules.items()) if name.startswith("flowbid_plugin_")]
    for module in plugins:
        vars(module).clear()  # which closes any file that it left open
    if plugins:
        gc.collect()
    try:
        print(end="", flush=True)
    finally:
        os._exit(status)
