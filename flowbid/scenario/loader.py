"""Scenarios as YAML, with `--set` on top."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fl_nodes import hugging_face
from flowbid.scenario import yaml_text
from flowbid.scenario.model import Scenario
from flowbid_core.errors import InputError, suggest
from flowbid_core.reading.files import expanded, read_bytes
from flowbid_core.reading.spelling import respell
from flowbid_core.settings import validate
from topology.devices import names_file

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parents[1].glob("scenarios/*.yaml"))}
_MOST_MIB = 32
_PLUGINS = (
    "topology",
    "planner",
    "dataset",
    "partition",
    "task",
    "model",
    "trainer",
    "aggregator",
    "schedule",
    "mechanism",
    "strategy",
    "bidders",
)
_NAMING_FILES = *_PLUGINS, "use", "apps"
_PATHS = ("data", "path"), ("dataset", "test_path"), ("", "population"), ("trainer", "app")
_NAMES_OR_FOLDERS = ("model", "base"), ("dataset", "tokenizer")
_FILE = re.compile(r".+\.(py(:\w+)?|gml|graphml)", re.IGNORECASE)


def load(name: str, overrides: Iterable[str] = ()) -> Scenario:
    """Read a file or a built-in scenario, then apply each `key.path=value` in turn."""
    path, values = read(name, BUILT_IN, "scenario")
    if values is None:  # more likely a file that was not saved than a wish for the defaults
        raise InputError(f"{name} has no settings; for the defaults, write `seed: 0` in it")
    if not isinstance(values, dict):
        raise InputError(f"{name} is not a scenario; it should hold keys such as `seed: 0`")
    values = with_paths_from(values, path.parent)  # the paths of --set start at the working folder
    for override in overrides:
        _override(values, override)
    return validate(Scenario, values)


def read(name: str, built_in: Mapping[str, Path], kind: str) -> tuple[Path, Any]:
    """Find a YAML file by its path or its built-in name, and return the path and its values."""
    path = locate(name, built_in)
    if not os.path.exists(path):
        hint = suggest(name, [*built_in, *_yaml_files_near(path)])
        raise InputError(f"there is no {kind} {name}; {hint}")
    return path, yaml_text.parse(read_bytes(path, kind, _MOST_MIB), name)


def locate(name: str, built_in: Mapping[str, Path], folder: Path = Path()) -> Path:
    """A file of that name comes before a built-in."""
    path = folder / expanded(name)
    return path if os.path.isfile(path) else built_in.get(respell(name, built_in), path)


def dump(scenario: Scenario) -> str:
    return yaml_text.dump(scenario.model_dump(mode="json"))


def with_paths_from(value: Any, folder: Path, *keys: object) -> Any:
    """Return the value under `keys` with its paths starting at `folder`, their file's."""
    heading, key = ("", "", *keys)[-2:]
    if isinstance(value, dict):
        return {name: with_paths_from(own, folder, *keys, name) for name, own in value.items()}
    if isinstance(value, list):
        return [with_paths_from(item, folder, *keys) for item in value]
    if isinstance(value, str) and keys[:-2] == ("population",) and names_file(key, value):
        return str(folder / expanded(value))
    if isinstance(value, str) and (
        (heading, key) in _PATHS or (key in _NAMING_FILES and _FILE.fullmatch(value))
    ):
        return str(folder / expanded(value))
    if isinstance(value, str) and (heading, key) in _NAMES_OR_FOLDERS:
        return hugging_face.located(value, folder)
    return value


def _yaml_files_near(path: Path) -> list[str]:
    return [str(path.parent / name) for name in glob.glob("*.y*ml", root_dir=path.parent)]


def _override(values: dict[str, Any], override: str) -> None:
    path, equals, text = override.partition("=")
    keys = path.strip().split(".")
    if not equals or not all(keys) or not path.isprintable() or len(keys) > yaml_text.DEEPEST:
        raise InputError(f"--set {override}: expected key.path=value")
    for key in keys[:-1]:
        section = values.get(key)
        if isinstance(section, str) and key in _PLUGINS:
            section = {"use": section}
        if section is not None and not isinstance(section, dict):
            raise InputError(f"--set {override}: {key} is a value, and has no keys")
        values[key] = section or {}
        values = values[key]
    values[keys[-1]] = yaml_text.parse(text, f"--set {override}")
