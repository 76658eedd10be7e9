"""Noticing state that hosts would share in one process, though each has its own in Mininet."""

import contextlib
import functools
import inspect
import pickle
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy.random

from flowbid_core.errors import RunError
from flowbid_core.imports import code_files
from flowbid_core.state import names, nodes
from flowbid_core.state.dumping import Dumper, encode
from flowbid_core.state.outside import plugin_modules, variables
from flowbid_core.state.shapes import Shape


class SharedState:
    """`hosts` has the plug-in files of each host. Create it before their plug-ins are built."""

    def __init__(self, hosts: Iterable[Collection[Path]]) -> None:
        users = Counter[Path]()
        for files, count in Counter(map(frozenset, hosts)).items():
            users.update(dict.fromkeys({part for f in files for part in code_files(f)}, count))
        self._files = {str(file) for file, count in users.items() if count > 1}
        self._first: dict[str, int] = {}
        self._known: set[str] = set()
        self.check()

    def check(self) -> None:
        """Raise RunError, which names the variable, if one has changed."""
        for module in plugin_modules() if self._files else ():
            if module.__file__ not in self._files:
                continue
            for place, value in (*variables([module]), *_held_by_functions(module)):
                now = zlib.crc32(encode(_Contents({}, zlib.crc32), value))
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


class _Contents(Dumper):
    """Writes what a value holds, less what merely reading it may change. Nothing is loaded back."""

    def node(self, value: Any) -> Any:
        if value is numpy.random.mtrand._rand:  # which a scipy distribution holds
            return None
        if inspect.isgenerator(value):
            frame = value.gi_frame
            return frame and [frame.f_lasti, self.node(dict(frame.f_locals))]
        node = super().node(value)
        if isinstance(node, list) and node[0] == nodes.LOST:
            with contextlib.suppress(Exception):  # an open file, say, counts as a constant
                return zlib.crc32(pickle.dumps(value))
        return node

    def attributes_of(self, instance: object, shape: Shape) -> dict[str, Any]:
        cls = type(instance)
        of_library = not names.is_users(cls.__module__)
        return {
            name: value
            for name, value in shape.attributes(instance).items()
            if not isinstance(inspect.getattr_static(cls, name, None), functools.cached_property)
            and not (of_library and "cache" in name)
        }
