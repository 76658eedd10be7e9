"""An object's state as a pickle, and back into a newly constructed one.

An object's state is everything that its attributes reach, less those that its class names in
`REBUILT`. A class with `state_dict()` and `load_state_dict()` is asked instead. What cannot be
saved does not disturb `dump`, and is refused by `load`.

Loading a pickle can run any code. So only `--resume` and a run's own processes call `load`, and
never as the root of a sandbox under sudo. The launcher and init pass states on as plain bytes.
"""

from flowbid_core.state.outside import Outside
from flowbid_core.state.saving import dump, load

__all__ = ["Outside", "dump", "load"]
