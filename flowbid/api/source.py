"""Writing a class of a script or a notebook out as a module, with the names that it uses.

Importing the script would run it again, a notebook has no file, and a pickle could not be read
by a person or kept with the results. So the definitions are copied as source.
"""

import ast
import inspect
import linecache
import symtable
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from flowbid_core.imports import PLUGIN_PREFIX

_HEAD = '''"""Copied from the script or notebook that started this run."""

from __future__ import annotations
'''

Definition = type | FunctionType


class CannotCopy(Exception):
    """Says what of a class cannot be put into a file."""


def own_file(cls: type) -> Path | None:
    """Return the file of a class whose module stands alone, outside any package."""
    module = sys.modules.get(cls.__module__)
    file, package = getattr(module, "__file__", None), getattr(module, "__package__", None) or ""
    alone = not package or (package.startswith(PLUGIN_PREFIX) and "." not in package)
    return Path(file).absolute() if file and alone and _is_importable(cls) else None


def module_of(cls: type) -> str:
    """Return the text of a module that defines `cls`."""
    module = _Module()
    module.bind(cls.__name__, cls)
    roots = [f"import sys; sys.path.append({root!r})" for root in sorted(module.roots)]
    head = "\n".join([_HEAD, *roots, *sorted(module.imports)])
    return "\n\n\n".join([head.strip(), *module.body]) + "\n"


class _Module:
    def __init__(self) -> None:
        self.roots: set[str] = set()
        self.imports: set[str] = set()
        self.body: list[str] = []
        self._bound: dict[str, object] = {}

    def bind(self, name: str, value: Any) -> None:
        if name in self._bound:
            if self._bound[name] is not value:
                raise CannotCopy(f"it uses two things called {name}; run its cells again")
            return
        self._bound[name] = value
        definition = inspect.unwrap(value) if callable(value) else value
        if isinstance(value, ModuleType):
            self._import(value.__name__, f"import {value.__name__}", name)
        elif _is_literal(value):
            self.body.append(f"{name} = {value!r}")
        elif isinstance(value, PurePath):
            self.imports.add("import pathlib")
            self.body.append(f"{name} = pathlib.Path({str(value)!r})")
        elif _is_importable(value):
            self._import(value.__module__, f"from {value.__module__} import {value.__name__}", name)
        elif home := _module_with(name, value):
            self._import(home, f"from {home} import {name}", name)
        elif isinstance(definition, Definition):
            self._define(name, definition)
        else:
            raise CannotCopy(
                f"it uses {name}, which is a {type(value).__name__}; "
                "make that in the class, or read it from a file"
            )

    def _import(self, module: str, statement: str, name: str = "") -> None:
        renamed = name and not statement.endswith(f" {name}")
        self.imports.add(f"{statement} as {name}" if renamed else statement)
        if file := getattr(sys.modules[module], "__file__", None):
            root = Path(file).absolute().parents[module.count(".") + file.endswith("__init__.py")]
            if not any(map(root.is_relative_to, (sys.prefix, sys.base_prefix))):
                self.roots.add(str(root))

    def _define(self, name: str, definition: Definition) -> None:
        if name != definition.__name__:
            self.bind(definition.__name__, self._bound[name])
            self.body.append(f"{name} = {definition.__name__}")
            return
        text, known = _source_of(definition), _names_around(definition)
        used = [use for use in _globals_of(symtable.symtable(text, "", "exec")) if use[0] != name]
        # What only its methods use may itself need the class, as a subclass does.
        for other in (other for other, late in used if other in known and not late):
            self.bind(other, known[other])
        self.body.append(text)
        self.body.extend(_assigned_since(definition, text))
        for other in (other for other, late in used if other in known and late):
            self.bind(other, known[other])
        for node in ast.walk(ast.parse(text)):  # `import scipy.stats` binds only `scipy`
            if isinstance(node, ast.Attribute) and (dotted := ast.unparse(node)) in sys.modules:
                self._import(dotted, f"import {dotted}")


def _globals_of(scope: symtable.SymbolTable, late: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each global name, and whether it is needed only once a function is called."""
    yield from ((symbol.get_name(), late) for symbol in scope.get_symbols() if symbol.is_global())
    for inner in scope.get_children():
        yield from _globals_of(inner, late or inner.get_type() == "function")


def _functions_of(definition: Definition) -> list[FunctionType]:
    """Leave out the methods that a decorator, such as `dataclass`, wrote."""
    if isinstance(definition, FunctionType):
        return [definition]
    members = (getattr(member, "__func__", member) for member in vars(definition).values())
    return [
        member
        for member in members
        if isinstance(member, FunctionType)
        and member.__code__.co_qualname.startswith(f"{definition.__qualname__}.")
    ]


def _names_around(definition: Definition) -> Mapping[str, object]:
    functions = _functions_of(definition)
    home = functions[0].__globals__ if functions else vars(sys.modules[definition.__module__])
    names = {base.__name__: base for base in getattr(definition, "__bases__", ())}
    for function in functions:
        names |= inspect.getclosurevars(function).nonlocals
    return home | names


def _source_of(definition: Definition) -> str:
    """`inspect` cannot find a notebook's class, but its methods know their cell and line."""
    places = [
        (f.__code__.co_filename, f.__code__.co_firstlineno) for f in _functions_of(definition)
    ]
    if not places:
        script = getattr(sys.modules[definition.__module__], "__file__", None)
        files = [script] if script else reversed(list(linecache.cache))
        places = [(file, 0) for file in files if script or "ipy" in file]
    for file, line in places:
        lines = linecache.getlines(file)
        for node in reversed(list(ast.walk(ast.parse("".join(lines))))):
            if (
                isinstance(node, ast.ClassDef | ast.FunctionDef)
                and node.name == definition.__name__
            ):
                first = min(part.lineno for part in (node, *node.decorator_list))
                if not line or first <= line <= (node.end_lineno or first):
                    text = "".join(lines[first - 1 : node.end_lineno]).rstrip()
                    return ast.unparse(node) if node.col_offset else text
    raise CannotCopy(f"Python has not kept the source of {definition.__name__}; put it in a file")


def _assigned_since(definition: Definition, text: str) -> Iterator[str]:
    """Repeat an assignment such as `Mine.rate = 0.5`, which the class's source does not show."""
    if isinstance(definition, type):
        (node,) = ast.parse(text).body
        written = [ast.unparse(line) for line in ast.iter_child_nodes(node)]
        for name, value in vars(definition).items():
            if isinstance(value, np.generic):
                value = value.item()
            if not name.startswith("_") and _is_literal(value):
                starts, end = (f"{name} =", f"{name}:"), f" = {value!r}"
                if not any(line.startswith(starts) and line.endswith(end) for line in written):
                    yield f"{definition.__name__}.{name}{end}"


def _is_importable(value: Any) -> bool:
    home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    return isinstance(name, str) and _holds(home, name, value)


def _module_with(name: str, value: object) -> str | None:
    """Find where a constant or a type alias was imported from."""
    return next((home for home in list(sys.modules) if _holds(home, name, value)), None)


def _holds(home: str | None, name: str, value: object) -> bool:
    module = sys.modules.get(home or "")
    if module is None or module is sys.modules["__main__"]:
        return False
    return getattr(module, "__dict__", {}).get(name) is value


def _is_literal(value: object) -> bool:
    if not isinstance(value, str | bytes | int | float | tuple | list | dict | set | None):
        return False
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except ValueError, SyntaxError:
        return False
