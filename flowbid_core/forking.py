"""How a run's processes start processes of their own."""

import multiprocessing
import sys


def make_it_the_default() -> None:
    """For a plug-in's own workers, as a DataLoader's. A new interpreter could not import it."""
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork", force=True)
