"""Ending the process without waiting for torch to take itself apart."""

import atexit
import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator

WORKING = "working for "
"""How the name of a thread starts while it does a simulated host's work."""


@contextlib.contextmanager
def briskly() -> Iterator[None]:
    """Wrap a whole command. After a failure, or with a plug-in, Python ends it as usual."""
    atexit.register(_leave)  # before any library's handler, so that it runs after them
    succeeded = False
    try:
        yield
    except SystemExit as ended:
        succeeded = not ended.code
        raise
    finally:
        # Spelt out, as importing state.names.PLUGIN would slow --help.
        plugged_in = any(name.startswith("flowbid_plugin_") for name in list(sys.modules))
        if plugged_in or not succeeded or "torch" not in sys.modules:
            atexit.unregister(_leave)
        if plugged_in:
            # Its open files must be closed, and some libraries complain of what is never freed.
            gc.unfreeze()
        else:
            gc.freeze()  # or the exit would go over torch's objects several times more


@contextlib.contextmanager
def despite_threads() -> Iterator[None]:
    """Wrap a whole command. Python would wait for a thread that trains, which nothing can stop."""
    try:
        yield
    except SystemExit as ended:
        others = set(threading.enumerate()) - {threading.current_thread()}
        if any(thread.name.startswith(WORKING) for thread in others):
            print(end="", flush=True)
            os._exit(ended.code if isinstance(ended.code, int) else 0)
        raise


def _leave() -> None:
    print(end="", flush=True)
    os._exit(0)
