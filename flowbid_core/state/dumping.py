"""From an object to its saved form. This runs for every owner in every round."""

import zlib
from collections.abc import Callable, Iterable
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import msgspec

from flowbid_core.errors import describe
from flowbid_core.state import names, nodes, places
from flowbid_core.state.arrays import Raw
from flowbid_core.state.kinds import STATELESS
from flowbid_core.state.nodes import SCALARS
from flowbid_core.state.shapes import Shape, is_asked, shape_of

_OF_NUMPY = "ufunc", "_ArrayFunctionDispatcher"


def dump(root: object, whole: bool = False) -> bytes:
    """Never fails: what cannot be saved is noted, for `load` to refuse.

    A plug-in's globals are only referred to, unless `whole`.
    """
    return encode(Dumper({} if whole else places.BY_ID, lambda view: view), root)


def checksum(root: object) -> int:
    """Return a number that changes when `root` does. It copies no array, however large."""
    return zlib.crc32(encode(Dumper({}, zlib.crc32), root))


def encode(dumper: Dumper, root: object) -> bytes:
    try:
        return msgspec.msgpack.encode(dumper.node(root))
    except (RecursionError, UnicodeError) as error:
        return msgspec.msgpack.encode([nodes.LOST, f"could not be saved ({type(error).__name__})"])


class Dumper:
    def __init__(self, globals_: dict[int, str], pack: Callable[[memoryview], object]) -> None:
        self._globals = globals_
        self._pack = pack
        # The value is held too, or another might be given its id.
        self._seen: dict[int, tuple[int, object]] = {}

    def node(self, value: Any) -> Any:
        cls = type(value)
        if cls in SCALARS or (cls is int and -(2**63) <= value < 2**63):
            return value
        if seen := self._seen.get(id(value)):
            return [nodes.SEEN, seen[0]]
        if self._globals and (place := self._globals.get(id(value))) and names.find(place) is value:
            return [nodes.GLOBAL, place]
        return _writer_of(cls)(self, value)

    def _each(self, values: Iterable[Any]) -> list[Any]:
        return [value if type(value) in SCALARS else self.node(value) for value in values]

    def _number(self, value: object) -> None:
        self._seen[id(value)] = len(self._seen), value

    def write_list(self, items: list[Any]) -> list[Any]:
        self._number(items)
        return [nodes.LIST, self._each(items)]

    def write_tuple(self, items: tuple[Any, ...]) -> list[Any]:
        return [nodes.TUPLE, self._each(items)]

    def write_dict(self, mapping: dict[Any, Any]) -> list[Any]:
        self._number(mapping)
        return [nodes.DICT, self._each(mapping), self._each(mapping.values())]

    def write_raw(self, raw: Raw) -> Any:
        return self._pack(raw.view)

    def write_object(self, instance: object, shape: Shape) -> list[Any]:
        try:
            contents = shape.kind.contents(instance)
        except RuntimeError, TypeError, ValueError:  # as for a sparse tensor
            return self.write_lost(instance)
        if not shape.kind.build:
            self._number(instance)
        saved = contents if contents is None else self.node(contents)
        if shape.kind.build and id(instance) not in self._seen:
            self._number(instance)
        elif shape.kind.build:  # its contents lead back to it, and so hold a copy of it
            self._number(object())
        attributes = self.attributes_of(instance, shape)
        for name, value in attributes.items():
            if type(value) not in SCALARS:
                attributes[name] = self.node(value)
        return [nodes.OBJECT, shape.name, attributes, saved]

    def attributes_of(self, instance: object, shape: Shape) -> dict[str, Any]:
        return shape.attributes(instance)

    def write_asked(self, instance: Any) -> list[Any]:
        try:
            state = instance.state_dict()
        except Exception as error:
            return [nodes.LOST, f"raised {describe(error)} in state_dict()"]
        self._number(instance)
        return [nodes.ASKED, names.of_class(type(instance)), self.node(state)]

    def write_class(self, cls: type) -> list[Any]:
        return [nodes.CLASS, names.of_class(cls)]

    def write_member(self, member: Enum) -> list[Any]:
        return [nodes.MEMBER, names.of_class(type(member)), self.node(member._value_)]

    def write_function(self, function: Any) -> list[Any]:
        instance = getattr(function, "__self__", None)
        if instance is not None and not isinstance(instance, ModuleType):
            return [nodes.METHOD, function.__name__, self.node(instance)]
        name = names.of_function(function)
        if "<locals>" not in name or not names.is_users(name.partition(":")[0]):
            return [nodes.FUNCTION, name, None]
        captured = function.__closure__, function.__defaults__, function.__kwdefaults__
        return [nodes.FUNCTION, name, self.node(captured)]

    def write_stateless(self, value: object) -> list[Any]:
        return [nodes.STATELESS, names.of_class(type(value))]

    def write_lost(self, value: object) -> list[Any]:
        return [nodes.LOST, f"is a {type(value).__name__}, which cannot be saved"]


@names.per_class
def _writer_of(cls: type) -> Callable[[Dumper, Any], list[Any]]:
    plain = {list: Dumper.write_list, tuple: Dumper.write_tuple, dict: Dumper.write_dict}
    if cls in plain:
        return plain[cls]  # type: ignore[return-value]
    if cls is Raw:
        return Dumper.write_raw
    if issubclass(cls, type):
        return Dumper.write_class
    if issubclass(cls, Enum):
        return Dumper.write_member
    if cls in (FunctionType, BuiltinFunctionType, MethodType) or cls.__name__ in _OF_NUMPY:
        return Dumper.write_function
    if names.of_class(cls) in STATELESS:
        return Dumper.write_stateless
    if is_asked(cls):
        return Dumper.write_asked
    if shape := shape_of(cls):
        return lambda dumper, instance: dumper.write_object(instance, shape)
    return Dumper.write_lost
