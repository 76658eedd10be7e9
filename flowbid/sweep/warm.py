"""What runs would each import. The process from which they are forked does so once."""

import importlib
import signal

from bidding.bidders import BIDDER
from flowbid_core import memory

signal.signal(signal.SIGINT, signal.SIG_DFL)  # an early Ctrl-C should print no traceback
with memory.lasting():
    for module in (
        "fl_nodes.agents.factory",
        "flowbid.backends.simulator.backend",
        "flowbid.sweep.worker",
    ):
        importlib.import_module(module)
    list(BIDDER.builtins.values())
