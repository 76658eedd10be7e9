"""A document as files for a paper: charts as PDF and SVG, tables as CSV and LaTeX."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vl_convert

from flowbid.report import cells
from flowbid.report.document import Chart, Document, Spec
from flowbid.storage import folder
from flowbid_core.errors import InputError

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKER = ".flowbid-export"


def picture(spec: Spec, suffix: str) -> bytes:
    """Draw a Vega-Lite specification as .svg, .pdf or .png."""
    spec = _legible(spec)
    if suffix == ".svg":
        return vl_convert.vegalite_to_svg(spec).encode()
    if suffix == ".pdf":
        return vl_convert.vegalite_to_pdf(spec)
    return vl_convert.vegalite_to_png(spec, scale=2)


def _legible(value: Any) -> Any:
    """Replace what XML cannot hold, on which vl-convert would abort the process."""
    if isinstance(value, dict):
        return {key: _legible(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_legible(inner) for inner in value]
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", value) if isinstance(value, str) else value


def write_exports(document: Document, path: Path) -> None:
    """Write into a folder that is new, empty, or an earlier export, so that nothing is lost."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not (path / _MARKER).exists() and any(f.name[0] != "." for f in path.iterdir()):
            raise InputError(f"{path} holds files, but no export; choose another --export")
        (path / _MARKER).touch()
    except OSError as error:
        raise InputError(f"cannot export to {path}: {error.strerror}") from None
    for name, content in _files(document):
        folder.replace(path / name, content)


def _files(document: Document) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. A chart that follows the slider shows its last stop."""
    for part in document.parts():
        if isinstance(part, Chart):
            data = part.last_data()
            spec = part.spec | {"datasets": {name: own.records() for name, own in data.items()}}
            for suffix in ".pdf", ".svg":
                yield part.name + suffix, picture(spec, suffix)
            if plotted := data.get("rows"):
                yield f"{part.name}.csv", cells.to_csv(plotted.columns, plotted.rows).encode()
        else:
            headings = [heading for heading, _ in part.columns]
            yield f"{part.name}.csv", cells.to_csv(headings, part.rows).encode()
            yield f"{part.name}.tex", cells.to_latex(part).encode()
