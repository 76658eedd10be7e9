"""A class of a script or a notebook, as a plug-in file that holds it as a pickle.

Importing the script would run it again, and a notebook has no file. Once loaded, the class and
what it uses belong to the file's module, as if they were written there. Run folders hold such
files, so `restore` and the functions that the pickles name must keep their names.
"""

import base64
import io
import linecache
import os
import pickle
import platform
import sys
from annotationlib import Format, ForwardRef, get_annotations
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import msgspec

from flowbid_core import importing
from flowbid_core.errors import InputError
from flowbid_core.imports import PLUGIN_PREFIX, is_library
from flowbid_core.state import pickling

_PYTHON = ".".join(platform.python_version_tuple()[:2])
_NAMESPACE = object()  # stands in the pickle for the globals of the file's module
_FILE = '''"""The class {name}, pickled by the script or notebook that started this run."""

from flowbid_core.state.classes import restore

restore(
    globals(),
    python={python!r},
    folders={folders!r},
    files={files!r},
    pickled="""
{pickled}""",
)
'''


def file_text(cls: type | FunctionType) -> str:
    """Return a module that defines `cls` as it is now. Raise InputError if it cannot be pickled."""
    stream = io.BytesIO()
    pickler = _ClassPickler(stream, cls.__module__)
    try:
        pickler.dump(cls)
        pickler.dump((pickler.definitions, pickler.sources))
    except Exception as error:
        script = getattr(sys.modules.get(cls.__module__), "__dict__", {})
        names = [name for name, value in script.items() if value is pickler.last]
        what = names[0] if names else f"a {type(pickler.last).__name__}"
        raise InputError(
            f"{cls.__name__} uses {what}, which cannot be pickled ({error}); "
            "make that in the constructor, or put the class in a file"
        ) from None
    return _FILE.format(
        name=cls.__name__,
        python=_PYTHON,
        folders=sorted(pickler.folders),
        files=sorted(pickler.files),
        pickled=base64.encodebytes(stream.getvalue()).decode(),
    )


def restore(
    namespace: dict[str, Any], python: str, folders: list[str], files: list[str], pickled: str
) -> None:
    """Define the class in `namespace`. The modules that it imports are in `folders` and `files`."""
    if python != _PYTHON:  # whose bytecode could crash this one
        raise InputError(
            f"{namespace['__file__']} needs Python {python}; run its script or notebook again"
        )
    sys.path += [folder for folder in folders if folder not in sys.path]
    for file in files:
        importing.import_file(Path(file))
    unpickler = pickle.Unpickler(io.BytesIO(base64.b64decode(pickled)))
    unpickler.persistent_load = lambda _: namespace  # type: ignore[method-assign]
    cls = unpickler.load()
    if namespace.setdefault(cls.__name__, cls) is not cls:
        raise InputError(f"{cls.__name__} uses a newer {cls.__name__}; run its cells again")
    definitions, sources = unpickler.load()
    for name, lines in sources.items():
        linecache.cache[name] = len("".join(lines)), None, lines, name
    for definition in definitions:
        definition.__module__ = namespace["__name__"]
        if isinstance(definition, type):
            namespace.setdefault(definition.__name__, definition)


class _ClassPickler(pickling.Pickler):
    """`definitions` gets the classes and functions of the module `script` that are copied.

    `sources` gets the lines of the cells that they are from, for tracebacks.
    """

    def __init__(self, stream: io.BytesIO, script: str) -> None:
        super().__init__(stream)
        self._script = script
        self.definitions: list[type | FunctionType] = []
        self.sources: dict[str, list[str]] = {}
        self.folders: set[str] = set()
        self.files: set[str] = set()

    def persistent_id(self, value: object) -> str | None:
        return "namespace" if value is _NAMESPACE else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ForwardRef):  # which holds all the globals of its module
            return str, (value.__forward_arg__,)
        if isinstance(value, ModuleType):
            self._note_import(value.__name__)
        elif callable(value) and pickling.is_importable(value):
            self._note_import(value.__module__)
        elif isinstance(value, type):
            return self._reduce_class(value)
        elif isinstance(value, FunctionType) and value.__globals__.get("__name__") == self._script:
            return self._reduce_function(value)
        return super().reducer_override(value)

    def _reduce_class(self, cls: type) -> Any:
        reduced = super().reducer_override(cls)
        if cls.__module__ != self._script:
            return reduced
        if issubclass(cls, msgspec.Struct):  # which would come back without its fields
            self.last = cls
            raise TypeError("it is a msgspec Struct")
        self.definitions.append(cls)
        # With its tracking id, two files would share a base class, or change the caller's own.
        make, (*arguments, _tracking_id, extra), *state = reduced
        return make, (*arguments, None, extra), *state

    def _reduce_function(self, function: FunctionType) -> Any:
        self.definitions.append(function)
        if not os.path.exists(cell := function.__code__.co_filename):
            self.sources[cell] = linecache.getlines(cell)
        _, _, *state = super().reducer_override(_with_plain_annotations(function))
        return _function, (function.__code__, _NAMESPACE, function.__closure__), *state

    def _note_import(self, module: str) -> None:
        file = getattr(sys.modules.get(module), "__file__", None)
        if not file or is_library(module):
            return
        if module.startswith(PLUGIN_PREFIX):  # such as the user's own bidding.py
            self.files.add(file)
        else:
            depth = module.count(".") + (1 if file.endswith("__init__.py") else 0)
            self.folders.add(str(Path(file).absolute().parents[depth]))


def _with_plain_annotations(function: FunctionType) -> FunctionType:
    """Return a copy. Only a constructor keeps annotations, as its parameters are checked."""
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        name=function.__name__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
        kwdefaults=function.__kwdefaults__,
    )
    copy.__dict__ = function.__dict__
    if function.__name__ == "__init__":
        try:
            copy.__annotations__ = get_annotations(function, eval_str=True)
        except NameError:  # one is imported for a type checker alone
            annotations = get_annotations(function, format=Format.FORWARDREF).items()
            copy.__annotations__ = {name: x for name, x in annotations if isinstance(x, type)}
    return copy


def _function(
    code: CodeType, namespace: dict[str, Any], closure: tuple[CellType, ...] | None
) -> FunctionType:
    namespace["__builtins__"] = importing.plugin_builtins()  # which cloudpickle replaces
    return FunctionType(code, namespace, closure=closure)
