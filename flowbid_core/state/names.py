"""Classes and functions by name. Only what is loaded already is found, and no code runs."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

PLUGIN = "flowbid_plugin_"
"""How the name of a plug-in's module starts."""
_OURS = {"bidding", "fl_nodes", "sdn_app"}
_MATHEMATICS = {"math", "numpy", "torch.nn.functional", "torch._C._nn"}


def per_class[T](function: Callable[[type], T]) -> Callable[[type], T]:
    """functools.cache, whose annotations take no class for hashable."""
    return functools.cache(function)


@per_class
def of_class(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def of_function(function: Any) -> str:
    if isinstance(function, FunctionType):
        return _of_code(function.__globals__.get("__name__", ""), function.__code__)
    return f"{getattr(function, '__module__', None) or 'numpy'}:{function.__name__}"


def find(name: str) -> Any:
    """Return what is called `module:qualified.name`, or None."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        # Not getattr, which a lazy module answers with an import.
        found = vars(found).get(part) if isinstance(found, ModuleType | type) else None
        if isinstance(found, ModuleType):
            return None
    return found


def find_code(name: str) -> CodeType | None:
    """Return the code of a lambda, or of a function that is made inside another."""
    stem, _, number = name.partition("#")
    namesakes = _namesakes(stem)
    return namesakes[int(number or 0)] if namesakes else None


def rebuilt_by(holder: ModuleType | type) -> tuple[str, ...]:
    rebuilt = vars(holder).get("REBUILT", ())
    return (rebuilt,) if isinstance(rebuilt, str) else tuple(rebuilt)


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


@functools.cache
def is_users(module: str) -> bool:
    """Whether a module holds plug-ins or agents, and is not a library's."""
    if module.startswith(PLUGIN) or module.partition(".")[0] in _OURS:
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return bool(file) and not is_installed(file) and not is_standard(module)


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def may_be_chosen(function: str) -> bool:
    """Whether a file may put this function where the constructor put another, or none."""
    module = function.partition(":")[0]
    found = find(function)
    if module in _MATHEMATICS:
        return _is_mathematics(found)
    # A module's names include whatever it has imported.
    return is_users(module) and (found is None or getattr(found, "__module__", None) == module)


def _is_mathematics(function: object) -> bool:
    from_numpy = getattr(function, "__module__", "numpy") == "numpy"
    return type(function).__name__ == "ufunc" if from_numpy else inspect.isroutine(function)


@functools.lru_cache(1024)
def _of_code(module: str, code: CodeType) -> str:
    stem = f"{module}:{code.co_qualname}"
    namesakes = _namesakes(stem)
    return f"{stem}#{namesakes.index(code)}" if code in namesakes[1:] else stem


def _namesakes(stem: str) -> list[CodeType]:
    outer = find(stem.partition(".<locals>")[0])
    code = getattr(inspect.unwrap(outer), "__code__", None) if callable(outer) else None
    wanted = stem.partition(":")[2]
    return [inner for inner in _within(code) if inner.co_qualname == wanted]


def _within(code: object) -> Iterator[CodeType]:
    if isinstance(code, CodeType):
        yield code
        for constant in code.co_consts:
            yield from _within(constant)
