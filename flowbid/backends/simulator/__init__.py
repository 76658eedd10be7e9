"""The simulator: the same agents and messages as in Mininet, on virtual time."""

from flowbid.backends.simulator.backend import Simulator

__all__ = ["Simulator"]
