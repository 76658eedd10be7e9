"""Finding and building plug-ins, built in or in a user's own file.

A scenario names one as `NAME`, `file.py:Class` or `{use: either, ...parameters}`.
The parameters are checked against the signature of the class.
"""

import contextlib
import functools
import inspect
import os
import random
import re
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model
from pydantic_core import PydanticSerializationError, to_jsonable_python

from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, blamed_on, suggest
from flowbid_core.events import Logged, finite
from flowbid_core.importing import import_file
from flowbid_core.reading.files import expanded
from flowbid_core.reading.spelling import respell
from flowbid_core.settings import Section, validate

IN_FILE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)", re.IGNORECASE)

PluginSpec = Annotated[
    dict[str, Any], BeforeValidator(lambda spec: {"use": spec} if isinstance(spec, str) else spec)
]


@dataclass
class Context:
    """Given to each call of a plug-in: the round, its randomness and a log."""

    seed: int
    host: str
    round: int
    _figures: list[Logged] = field(default_factory=list)

    @functools.cached_property
    def rng(self) -> random.Random:
        """A stream of this host's own for this round, the same on both backends."""
        return seeds.stream(self.seed, "plug-in", self.host, self.round)

    def seeded(self, *purpose: str | int) -> contextlib.AbstractContextManager[None]:
        """Seed the global generators for one call of a plug-in. flowbid does this itself."""
        return randomness.seeded(seeds.derive(self.seed, "global", self.host, self.round, *purpose))

    def log(self, **figures: float) -> None:
        """Put named figures into the run's events."""
        self._figures.append(Logged(self.round, self.host, finite(figures)))

    def take_logged(self) -> list[Logged]:
        logged = self._figures
        self._figures = []
        return logged


@dataclass(frozen=True)
class Slot[T]:
    """A place in the scenario that takes a plug-in. The first built-in is the default."""

    key: str
    methods: tuple[str, ...]
    builtins: Mapping[str, type[T]]

    def named(self, use: object) -> str:
        """Return a built-in's name in our spelling, or a user's class with its file's full path."""
        if in_file := IN_FILE.fullmatch(str(use)):
            return f"{os.path.realpath(expanded(in_file['file']))}:{in_file['name']}"
        return respell(str(use), self.builtins)

    def resolve(self, spec: PluginSpec) -> PluginSpec:
        """Prove that `spec` can be built; return it with an absolute path and its defaults."""
        use = self.named(spec.get("use", next(iter(self.builtins))))
        spec = {"use": use} | {name: value for name, value in spec.items() if name != "use"}
        self._try(spec)
        parameters = _parameters_of(self._find(use))
        checked = self._constructor(spec).keywords
        spec |= {name: str(x) for name, x in checked.items() if isinstance(x, Path)}
        fields = parameters.model_fields.items()
        plain = {name for name, field in fields if name not in spec and _is_plain(field.default)}
        # By way of its type, so that a duration keeps its unit.
        return spec | parameters.model_construct().model_dump(include=plain, warnings=False)

    def create(self, spec: PluginSpec, seed: int = 0) -> T:
        """`seed` is for a constructor that draws from the global generators."""
        constructor = self._constructor(spec)
        with blamed_on(self.key, f"load {spec['use']}"), randomness.seeded(seed):
            return constructor()

    def attribute(self, spec: PluginSpec, name: str, default: Any) -> Any:
        """Return what a plug-in's class says of itself, without building one."""
        use = self.named(spec.get("use", next(iter(self.builtins))))
        with blamed_on(self.key, f"load {use}"):
            return getattr(self._find(use), name, default)

    def _try(self, spec: PluginSpec) -> None:
        self.create(spec)

    def _constructor(self, spec: PluginSpec) -> functools.partial[T]:
        """Return the class with its parameters, which are checked."""
        given = dict(spec)
        use = given.pop("use")
        with blamed_on(self.key, f"load {use}"):
            cls = self._find(use)
            section = _parameters_of(cls)
            passed_on = given.keys() - section.model_fields if _takes_any_keyword(cls) else set()
            named = {name: value for name, value in given.items() if name not in passed_on}
            checked = validate(section, named, self.key)
        return functools.partial(cls, **given | {name: getattr(checked, name) for name in named})

    def _find(self, use: str) -> Any:
        if not (in_file := IN_FILE.fullmatch(use)):
            if (name := respell(use, self.builtins)) in self.builtins:
                return self.builtins[name]
            hint = suggest(use, [*self.builtins, "FILE.py:CLASS"])
            if use.lower().endswith(".py"):
                hint = f"name its class too, as {use}:CLASS"
            raise InputError(f"{self.key}: nothing is called {use!r}; {hint}")
        path = Path(in_file["file"])
        if not os.path.isfile(path):
            raise InputError(f"{self.key}: there is no file {path}")
        return self._find_in(path, in_file["name"])

    def _find_in(self, path: Path, name: str) -> Any:
        classes = dict(inspect.getmembers(import_file(path), inspect.isclass))
        if name not in classes:
            raise InputError(f"{self.key}: {path} has no class {name}; {suggest(name, classes)}")
        if missing := [method for method in self.methods if not hasattr(classes[name], method)]:
            raise InputError(f"{self.key}: {name} has no method {', '.join(missing)}")
        return classes[name]


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """An annotation may name what is imported for a type checker alone."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    if any(isinstance(parameter.annotation, str) for parameter in signature.parameters.values()):
        with contextlib.suppress(NameError):
            return inspect.signature(function, eval_str=True)
    return signature


@functools.cache
def _parameters_of(cls: Callable[..., object]) -> type[Section]:
    fields: dict[str, Any] = {
        p.name: (_type_of(p), ... if p.default is p.empty else p.default)
        for p in signature_of(cls).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    config = {"arbitrary_types_allowed": True}
    name = getattr(cls, "__name__", "Parameters")
    return create_model(name, __base__=Section, __cls_kwargs__=config, **fields)


def _takes_any_keyword(cls: Callable[..., object]) -> bool:
    """A function passes its **kwargs on. A class may merely have inherited them."""
    parameters = signature_of(cls).parameters.values()
    return not inspect.isclass(cls) and any(p.kind == p.VAR_KEYWORD for p in parameters)


def _type_of(parameter: inspect.Parameter) -> object:
    annotation = parameter.annotation
    if annotation is not parameter.empty and not isinstance(annotation, str | ForwardRef):
        return annotation
    return bool if isinstance(parameter.default, bool) else Any  # or `no` would be true


def _is_plain(value: object) -> bool:
    """Whether a default survives being written to a scenario and read back."""
    try:
        return bool(to_jsonable_python(value, inf_nan_mode="null") == value)
    except PydanticSerializationError:
        return False
