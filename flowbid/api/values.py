"""Python's values as a scenario's: a class becomes `file.py:Class`, and an array a list."""

import enum
import functools
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from flowbid_core.errors import InputError
from flowbid_core.imports import PLUGIN_PREFIX
from flowbid_core.plugins import signature_of
from flowbid_core.state import classes, pickling

_TAKES_FUNCTION = "training.model", "training.model.use"


class Values:
    """A class with no file of its own gets one in `home`, so that its run can be repeated."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._copies: dict[Callable[..., Any], tuple[Path, str]] = {}

    def plain(self, key: str, value: object) -> object:
        """Return what YAML can hold."""
        match value:
            case np.ndarray() | np.generic():
                return self.plain(key, value.tolist())
            case enum.Enum():
                return self.plain(key, value.value)
            case None | str() | int() | float():
                return value
            case os.PathLike():
                return os.fspath(value)
            case Mapping():
                return {str(name): self.plain(f"{key}.{name}", x) for name, x in value.items()}
            case list() | tuple() | range():
                return [self.plain(key, item) for item in value]
            case type():
                return self._name(key, value)
            case FunctionType() if key in _TAKES_FUNCTION:
                return self._name(key, _named(value))
            case functools.partial(func=type() | FunctionType() as cls):
                given = signature_of(cls).bind_partial(*value.args)
                return self.plain(key, {"use": cls, **given.arguments, **value.keywords})
        return self.plain(key, {"use": type(value), **_parameters_of(key, value)})

    def save_classes(self) -> None:
        for file, text in self._copies.values():
            try:
                self._home.mkdir(parents=True, exist_ok=True)
                file.write_text(text, encoding="utf-8")
            except OSError as error:
                raise InputError(f"cannot write {error.filename}: {error.strerror}") from None

    def _name(self, key: str, cls: type | FunctionType) -> str:
        if file := _own_file(cls):
            return f"{file}:{cls.__name__}"
        if cls not in self._copies:
            try:
                text = classes.file_text(cls)
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
            self._copies[cls] = self._home / f"plugin{len(self._copies) + 1}.py", text
        file, _ = self._copies[cls]
        return f"{file}:{cls.__name__}"


def _named(function: FunctionType) -> FunctionType:
    """A scenario cannot name a lambda, so it gives way to a copy that has a name."""
    if function.__name__.isidentifier():
        return function
    return FunctionType(
        function.__code__,
        function.__globals__,
        name="lambda_model",
        argdefs=function.__defaults__,
        closure=function.__closure__,
        kwdefaults=function.__kwdefaults__,
    )


def _own_file(cls: type | FunctionType) -> Path | None:
    """Return the file of a class at the top of a module that is outside any package."""
    if not pickling.is_importable(cls) or cls.__qualname__ != cls.__name__:
        return None
    module = sys.modules[cls.__module__]
    file = getattr(module, "__file__", None)
    package = module.__package__ or ""
    stands_alone = not package or (package.startswith(PLUGIN_PREFIX) and "." not in package)
    return Path(file).absolute() if file and stands_alone else None


def _parameters_of(key: str, instance: object) -> dict[str, object]:
    """Each host builds its own instance, so this one counts only if it can be built again."""
    cls = type(instance)
    try:
        given = {name: getattr(instance, name) for name in signature_of(cls).parameters}
        if vars(cls(**given)) == vars(instance):
            return given
    except Exception:  # whatever the user's class raises means the same
        pass
    raise InputError(
        f"{key}: cannot build this {cls.__name__} again on a host; give a plug-in as its class, "
        'or as {"use": Class, "parameter": value}'
    )
