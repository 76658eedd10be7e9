"""`flowbid topology`: describing and drawing a network."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flowbid_core.errors import InputError

if TYPE_CHECKING:
    from topology.graph import Graph
    from topology.network import Network

_PICTURES = ".svg", ".png", ".pdf"


def topology(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_FILE",
            help="A topohub network such as topozoo/Abilene, a GraphML or GML file, "
            "FILE.py:CLASS, a generator such as fat-tree, or a scenario.",
        ),
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A parameter of a generator or class, or a setting of a scenario. Repeatable.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the statistics as JSON.")] = False,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it as .svg, .png or .pdf.")
    ] = None,
) -> None:
    """Describe a network and list its switches, or draw it."""
    from topology.summary import summarise

    if draw and draw.suffix.lower() not in _PICTURES:
        raise InputError(f"--draw {draw}: the name should end in {' or '.join(_PICTURES)}")
    if draw and not draw.parent.is_dir():
        raise InputError(f"--draw {draw}: there is no folder {draw.parent}")
    whole, network = _load(name, overrides or [])
    used = whole.largest_part()
    summary = summarise(whole, network)
    if draw:
        from flowbid.report.export import picture
        from topology.drawing.chart import chart

        draw.write_bytes(picture(chart(used, network), draw.suffix.lower()))
    if as_json:
        print(json.dumps(summary))
        return
    print(*_in_words(summary), sep="\n")
    if draw:
        print(f"Drawn in {draw}")
    else:
        _list_switches(used, network)


def _load(name: str, overrides: list[str]) -> tuple[Graph, Network | None]:
    from flowbid.scenario import loader
    from flowbid.scenario.model import resolve
    from topology import catalog

    if name in loader.BUILT_IN or Path(name).suffix.lower() in (".yaml", ".yml"):
        experiment = resolve(loader.load(name, overrides))
        return catalog.load(experiment.scenario.network.topology), experiment.network
    key = "network.topology"
    changes = (f"{key}.{override.removeprefix(f'{key}.')}" for override in overrides)
    named = f"{key}={json.dumps(name, ensure_ascii=False)}"
    return catalog.load(loader.load("demo", [named, *changes]).network.topology), None


def _in_words(summary: dict[str, Any]) -> list[str]:
    used = summary["used"]
    degrees = used["degrees"]
    diameter = "not computed at this size" if used["diameter"] is None else used["diameter"]
    return [
        f"{summary['name']}: {summary['switches']} switches, {summary['links']} links",
        *(f"Note: {note}" for note in summary["notes"]),
        f"Diameter in hops: {diameter}",
        f"Links at a switch: {degrees['least']} to {degrees['most']}, mean {degrees['mean']:.2f}",
        f"Switches with coordinates: {used['with_coordinates']} of {used['switches']}",
        f"Links with a published speed: {used['with_speed']} of {used['links']}",
    ]


def _list_switches(graph: Graph, network: Network | None) -> None:
    from flowbid.terminal import tables

    if network:
        hosts = [(name, host.switch) for name, host in network.hosts.items()]
    else:
        hosts = [(name, place.switch) for name, place in graph.edge.items() if name != place.switch]
    at: dict[str, list[str]] = {switch: [] for switch in graph.switches}
    for host, switch_name in hosts:
        at[switch_name].append(host)
    columns = "switch|label|neighbours|hosts" if hosts else "switch|label|neighbours"
    rows = []
    for name, switch in graph.switches.items():
        row = [name, switch.label, " ".join(graph.neighbours[name])]
        if hosts:
            row.append(" ".join(at[name]))
        rows.append(row)
    print()
    tables.console().print(tables.table("", columns, rows, columns))
