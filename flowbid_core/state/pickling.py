"""cloudpickle, corrected where a resumed run would go on differently from an unbroken one."""

import copyreg
import functools
import io
import itertools
import marshal
import sys
import threading
import weakref
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any, ClassVar

import cloudpickle

from flowbid_core.state import arrays, objects

Reducer = Callable[[Any], Any]
"""Returns what `__reduce__` would, or NotImplemented to leave an object to cloudpickle."""

_GLOBAL_GENERATORS = {
    "random": "_inst",
    "numpy.random.mtrand": "_rand",
    "torch": "default_generator",
}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """After a failure, `last` is the object that could not be pickled."""

    last: object = None
    # A plain dict is far quicker than cloudpickle's ChainMap. `_reducer_of` finds later entries.
    dispatch_table: ClassVar[dict[type, Reducer]] = dict(cloudpickle.Pickler.dispatch_table)

    def reducer_override(self, value: Any) -> Any:
        self.last = value
        if reducer := _reducer_of(type(value)):
            return reducer(value)
        if isinstance(value, (type, FunctionType)):
            return super().reducer_override(value)
        return NotImplemented


def reduce_function(function: FunctionType) -> Any:
    """Reduce a lambda or an inner function, which goes on sharing its globals and its cells.

    cloudpickle would give it a copy of each. Return None if its globals are no module's.
    """
    module = function.__globals__.get("__name__", "")
    if getattr(sys.modules.get(module), "__dict__", None) is not function.__globals__:
        return None
    names = "__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__"
    state = vars(function), {name: getattr(function, name) for name in names}
    return _function, (function.__code__, sys.modules[module], function.__closure__), state


def is_importable(value: Any) -> bool:
    """Whether another process finds this class or function by its name."""
    module = getattr(value, "__module__", "__main__")
    found = None if module == "__main__" else sys.modules.get(module)
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is value


def _function(code: CodeType, module: object, closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)


def _reduce_cell(cell: CellType) -> Any:
    """Its value comes afterwards, as it may be the function that has the cell."""
    if cell == CellType():
        return CellType, ()
    return CellType, (), (None, {"cell_contents": cell.cell_contents})


def _reduce_cached(function: Any) -> Any:
    if is_importable(function):
        return NotImplemented
    return _cached, (function.__wrapped__, function.cache_parameters())


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _reduce_count(count: object) -> Any:
    """Its text, such as `count(5, 2)`, is all that shows where it stands."""
    arguments = repr(count).removeprefix("count(").removesuffix(")").split(",")
    return itertools.count, tuple(map(int, arguments))


def _reduce_file(file: object) -> Any:
    """cloudpickle would read the whole file in every round, and put a copy in its place."""
    if file in (sys.stdout, sys.stderr):
        return NotImplemented
    raise TypeError("an open file cannot be pickled")


def _reduce_generator(generator: object) -> Any:
    """A global generator is seeded for each call of a plug-in, and a copy of it would not be.

    A scipy distribution holds one, and so does a stored `random.gauss`.
    """
    for module, name in _GLOBAL_GENERATORS.items():
        if getattr(sys.modules.get(module), name, None) is generator:
            return getattr, (sys.modules[module], name)
    return NotImplemented


_OF_PYTHON: dict[type, Reducer] = {
    CellType: _reduce_cell,
    # cloudpickle would drop the file's name, which a traceback shows.
    CodeType: lambda code: (marshal.loads, (marshal.dumps(code),)),
    functools._lru_cache_wrapper: _reduce_cached,
    itertools.count: _reduce_count,
    io.TextIOWrapper: _reduce_file,
    threading.Lock: lambda _: (threading.Lock, ()),
    type(threading.RLock()): lambda _: (threading.RLock, ()),
    weakref.ref: lambda reference: (weakref.ref, (reference(),)),
}

# By name, so that a process imports none of these libraries for this table's sake.
_OF_LIBRARIES: dict[str, Reducer] = {
    "random.Random": _reduce_generator,
    "numpy.random.mtrand.RandomState": _reduce_generator,
    "torch._C.Generator": _reduce_generator,
    "numpy.ndarray": arrays.reduce_array,
    "pandas.core.generic.NDFrame": arrays.reduce_frame,
    "torch.Tensor": arrays.reduce_tensor,
    "torch.storage.UntypedStorage": arrays.reduce_storage,
    "torch.optim.optimizer.Optimizer": arrays.reduce_optimizer,
}


@objects.per_class
def _reducer_of(cls: type) -> Reducer | None:
    names = (f"{base.__module__}.{base.__name__}" for base in cls.__mro__)
    of_library = next((_OF_LIBRARIES[name] for name in names if name in _OF_LIBRARIES), None)
    return _OF_PYTHON.get(cls) or of_library or copyreg.dispatch_table.get(cls)
