"""Finding the graph that a scenario's `network.topology` names."""

import os
from pathlib import Path
from typing import Any

from flowbid_core.errors import InputError, suggest
from flowbid_core.plugins import IN_FILE
from flowbid_core.reading.files import expanded
from flowbid_core.reading.spelling import fold, respell
from flowbid_core.settings import validate
from topology.graph import Graph
from topology.sources import files, hub, topo_class
from topology.sources.generators import GENERATORS

DEFAULT = "topozoo/Abilene"
_KEY = "network.topology"

Spec = dict[str, Any]
"""`{use: NAME, ...parameters}`, as for a plug-in."""


def as_spec(value: object) -> Spec:
    """Turn a name, or a list of links, into a `Spec`."""
    match value:
        case str():
            return {"use": value}
        case list():
            return {"use": "inline", "links": value}
        case {"use": str()} if isinstance(value, dict):
            return value
        case {"links": _} | {"switches": dict()} if isinstance(value, dict) and "use" not in value:
            return {"use": "inline"} | value
    raise ValueError(f"expected a name, a list of links or {{use: NAME, ...}}, got {value!r}")


def resolve(spec: Spec) -> Spec:
    """Return `spec` with a generator's defaults, and with a path that holds from any folder."""
    use, parameters = _split(spec)
    generator = respell(use, GENERATORS)
    if generator in GENERATORS:
        use = generator
        parameters = validate(GENERATORS[use], parameters, _KEY).model_dump(mode="json")
    elif in_file := IN_FILE.fullmatch(use):
        use = f"{_absolute(in_file['file'])}:{in_file['name']}"
    elif files.is_graph(use):
        use = str(_absolute(use))
    else:
        use = _find_in_topohub(use)
    return {"use": use} | parameters


def load(topology: str | Spec) -> Graph:
    """Return the whole graph, connected or not."""
    use, parameters = _split(resolve(as_spec(topology)))
    if use in GENERATORS:
        return validate(GENERATORS[use], parameters, _KEY).generate()
    if IN_FILE.fullmatch(use):
        return topo_class.read(use, parameters)
    if parameters:
        raise InputError(f"{_KEY}.{next(iter(parameters))}: {use} takes no parameters")
    return files.read(Path(use)) if files.is_graph(use) else hub.read(use)


def _split(spec: Spec) -> tuple[str, dict[str, Any]]:
    return spec["use"], {key: value for key, value in spec.items() if key != "use"}


def _absolute(path: str) -> Path:
    # Not resolve(): the format is known by the suffix, which a symbolic link's target may lack.
    return expanded(path).absolute()


def _find_in_topohub(name: str) -> str:
    """The collection may be left out. Of two networks with one name, the Zoo's is then meant."""
    if name in hub.names():
        return name
    known = sorted(hub.names(), key=lambda full: full.startswith("topozoo/"))
    short = {full.partition("/")[2]: full for full in known}
    spellings = {fold(own): full for full in known for own in (full, full.partition("/")[2])}
    if fold(name) in spellings:
        return spellings[fold(name)]
    if "." in Path(name).name or os.path.isfile(name):
        hint = "a file is named as FILE.graphml, FILE.gml or FILE.py:CLASS"
    else:
        hint = suggest(name, [*GENERATORS, *(known if "/" in name else short)])
    raise InputError(f"{_KEY}: nothing is called {name!r}; {hint}")
