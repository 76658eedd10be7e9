"""An object's state as bytes, and back into a freshly constructed one.

An object's state is everything that its attributes reach, less those that its class names in
`REBUILT`. A class with `state_dict()` and `load_state_dict()` is asked instead. Loading imports
nothing, and runs no constructor. What cannot be saved is noted, and refused only by `load`.
"""

from flowbid_core.state.dumping import dump
from flowbid_core.state.loading import load
from flowbid_core.state.outside import Outside

__all__ = ["Outside", "dump", "load"]
