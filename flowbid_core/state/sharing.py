"""Noticing state that hosts would share in one process, though each has its own in Mininet."""

import inspect
import pickle
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from flowbid_core.errors import RunError
from flowbid_core.imports import code_files
from flowbid_core.state import names
from flowbid_core.state.dumping import checksum
from flowbid_core.state.outside import plugin_modules, variables


class SharedState:
    """`hosts` has the plug-in files of each host. Create it before their plug-ins are built."""

    def __init__(self, hosts: Iterable[Collection[Path]]) -> None:
        users = Counter[Path]()
        for files, count in Counter(map(frozenset, hosts)).items():
            users.update(dict.fromkeys({part for f in files for part in code_files(f)}, count))
        self._files = {str(file) for file, count in users.items() if count > 1}
        self._first: dict[str, object] = {}
        self._known: set[str] = set()
        self.check()

    def check(self) -> None:
        """Raise RunError, which names the variable, if one has changed."""
        for module in plugin_modules() if self._files else ():
            if module.__file__ not in self._files:
                continue
            for place, value in (*variables([module]), *_held_by_functions(module)):
                now = checksum(value), _progress_of(value)
                if module.__name__ not in self._known:
                    self._first[place] = now
                elif self._first.get(place) != now:
                    raise RunError(
                        f"{place.partition(':')[2]} in {module.__file__} has changed. Hosts share "
                        "it in the simulator and not in Mininet, so their results would differ. "
                        "Keep it on self, or if it is only a cache, name it in REBUILT"
                    )
            self._known.add(module.__name__)


def _held_by_functions(module: ModuleType) -> Iterator[tuple[str, object]]:
    """Yield what each function keeps between calls: its defaults, closure and attributes."""
    classes = (x for x in vars(module).values() if isinstance(x, type))
    holders: list[Any] = [module, *(cls for cls in classes if cls.__module__ == module.__name__)]
    for holder in holders:
        for name, member in list(vars(holder).items()):
            f = member.__func__ if isinstance(member, staticmethod | classmethod) else member
            if not isinstance(f, FunctionType) or f.__module__ != module.__name__:
                continue
            if name not in names.rebuilt_by(holder):
                held = f.__defaults__, f.__kwdefaults__, f.__closure__, vars(f)
                yield f"{module.__name__}:what {f.__qualname__}() keeps", held


def _progress_of(value: Any) -> object:
    """Return how far an iterator has got, which a checksum does not see."""
    if inspect.isgenerator(value):
        frame = value.gi_frame
        return frame and (frame.f_lasti, checksum(dict(frame.f_locals)))
    if not isinstance(value, Iterator):
        return None
    try:
        return pickle.dumps(value)  # which is only compared
    except TypeError, pickle.PicklingError:
        return repr(value)  # which has itertools.count's next number
