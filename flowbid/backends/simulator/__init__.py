"""The simulator: the same agents and messages as in Mininet, in one process, on virtual time."""

from flowbid.backends.simulator.backend import Simulator

__all__ = ["Simulator"]
