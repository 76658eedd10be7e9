"""Sweeps as YAML, with flags on top."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from flowbid.scenario import loader, yaml_text
from flowbid.sweep.grid import MOST_RUNS, Axis, Settings, Sweep, as_yaml, axis_of, label_of
from flowbid_core.errors import InputError, suggest
from flowbid_core.reading.spelling import AmbiguousNumber
from flowbid_core.settings import Section, Several, validate

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parents[1].glob("sweeps/*.yaml"))}
# With no leading zero, which would be the tail of 1,000.
_SEEDS = re.compile(r"(0|[1-9]\d{0,18})(?:\s*(?:[-\N{EN DASH}]|\.\.)\s*(\d{1,19}))?")


class _File(Section):
    scenario: str = "demo"
    set: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Any] = Field(default_factory=dict)
    seeds: Any = None
    files: Several[Path] = ()
    show: Several[str] = ()

    @field_validator("set", "vary", mode="before")
    @classmethod
    def _allow_a_bare_heading(cls, values: object) -> object:
        return {} if values is None else values


def load(
    name: str, overrides: Sequence[str] = (), vary: Sequence[str] = (), seeds: str | None = None
) -> Sweep:
    """Read a sweep, or take a scenario as the base of one, then apply the flags."""
    sweep = _read(name)
    axes = dict(sweep.axes)
    flags = [_split("--vary", flag) for flag in vary]
    for key, text in flags:
        if sum(key == other for other, _ in flags) > 1:
            raise InputError(f"--vary {key} is given twice; list all its values in one")
        listed = text if text.startswith(("[", "{")) else f"[{text}]"
        values = _parse(listed, f"--vary {key}={text}")
        axes[key] = _narrow(key, axes[key], values) if key in axes else _axis(key, values, Path())
    sweep = dataclasses.replace(
        sweep, axes=axes, seeds=sweep.seeds if seeds is None else _seeds(seeds)
    )
    settings = sweep.settings
    varied = sweep.varied()
    for key, text in (_split("--set", flag) for flag in overrides):
        if key in varied:
            flag = "--seeds" if key == "seed" else f"--vary {varied[key]}=..."
            raise InputError(f"--set {key}: the sweep varies this key; use {flag}")
        settings = {k: value for k, value in settings.items() if not k.startswith(f"{key}.")}
        settings[key] = _parse(text, f"--set {key}={text}")
    return dataclasses.replace(sweep, settings=settings)


def _read(name: str) -> Sweep:
    path, values = loader.read(name, loader.BUILT_IN | BUILT_IN, "sweep or scenario")
    if not isinstance(values, dict) or not values.keys() & _File.model_fields.keys():
        return Sweep(path.stem, scenario=str(path))
    _refuse_ambiguous(values, name)
    file = validate(_File, values)
    home = path.parent
    sweep = Sweep(
        name=path.stem,
        scenario=str(loader.locate(file.scenario, loader.BUILT_IN, home)),
        settings=_with_paths_from(file.set, home),
        axes={key: _axis(key, given, home) for key, given in file.vary.items()},
        seeds=() if file.seeds is None else _seeds(file.seeds),
        files=tuple(home / own for own in file.files),
        show=file.show,
    )
    if sweep.seeds and "seed" in sweep.settings:
        raise InputError(f"{name} gives both seeds and set.seed")
    return sweep


def _parse(text: str, source: str) -> object:
    value = yaml_text.parse(text, source)
    _refuse_ambiguous(value, source)
    return value


def _refuse_ambiguous(value: object, source: str) -> None:
    """A cell's settings are written anew, so its scenario would not see how they were spelt."""
    if isinstance(value, AmbiguousNumber):
        raise InputError(f"{source}: {value.question}")
    if isinstance(value, dict | list):
        for own in value.values() if isinstance(value, dict) else value:
            _refuse_ambiguous(own, source)


def _axis(name: str, given: object, home: Path) -> Axis:
    """A list holds one key's values. A mapping holds labels, each with its own settings."""
    if given and isinstance(given, list):
        return {label: _with_paths_from(own, home) for label, own in axis_of(name, given).items()}
    if given and isinstance(given, dict):
        if all(isinstance(own, dict | None) for own in given.values()):
            return {
                label_of(label): _with_paths_from(own or {}, home) for label, own in given.items()
            }
        raise InputError(
            f"vary: each label of {name} needs settings, as in `label: {{key.path: value}}`; "
            f"to vary one key, write `{name}.{next(iter(given))}: [a, b]`"
        )
    raise InputError(f"vary: {name} needs a list of values, or labels with their settings")


def _narrow(name: str, axis: Axis, given: object) -> Axis:
    """Apply --vary to an axis of the file. Of one that has labels, a list picks some."""
    made = _axis(name, given, Path())
    if isinstance(given, dict):
        return made
    labelled = any(own.keys() != {name} for own in axis.values())
    if labelled and (unknown := [label for label in made if label not in axis]):
        hint = suggest(str(unknown[0]), map(str, axis))
        raise InputError(f"--vary {name}: the sweep has no label {unknown[0]}; {hint}")
    return {label: axis.get(label, own) for label, own in made.items()}


def _with_paths_from(settings: Settings, home: Path) -> Settings:
    """Make the paths in these settings start at `home`, as those of a scenario file do."""
    changed = {}
    for key, value in settings.items():
        changed[str(key)] = loader.with_paths_from(value, home, *str(key).split("."))
    return changed


def _split(flag: str, given: str) -> tuple[str, str]:
    key, equals, text = given.partition("=")
    if not equals or not key.strip():
        example = "[a, b]" if flag == "--vary" else "value"
        raise InputError(f"{flag} {given}: expected key.path={example}")
    return key.strip(), text.strip()


def _seeds(given: object) -> tuple[int, ...]:
    """Read numbers and ranges, as `1-10` or `[1, 2, 7-9]`."""
    seeds: list[int] = []
    for part in as_yaml(given).strip('"[] ').split(","):
        if not (match := _SEEDS.fullmatch(part.strip('" '))):
            raise InputError(f"seeds: expected whole numbers or ranges, as 1,2,7-9; got {given}")
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last:
            raise InputError(f"seeds: a range runs from low to high, got {match[0]}")
        if len(seeds) + last - first >= MOST_RUNS:
            raise InputError(f"seeds: these are over a sweep's limit of {MOST_RUNS:,} runs")
        seeds += range(first, last + 1)
    if len(set(seeds)) < len(seeds):
        raise InputError(f"seeds: a seed is given twice in {given}")
    return tuple(seeds)
