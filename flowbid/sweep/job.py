"""A cell that is known to be feasible, and all that decides its result."""

import hashlib
import importlib.metadata
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowbid.backends.mininet import requirements
from flowbid.backends.mininet.privilege import Privilege
from flowbid.scenario import inputs, loader
from flowbid.scenario.inputs import flatten
from flowbid.scenario.model import resolve
from flowbid.storage import code
from flowbid.sweep.grid import Cell, Label, Sweep, as_yaml
from flowbid_core import importing, randomness
from flowbid_core.errors import InputError, blamed_on


@dataclass(frozen=True)
class SweepJob:
    """`scenario` is resolved, and `files` holds the digest of each of the user's files, by path.

    `code` and `data` are the digests of flowbid's code and of the data set.
    There is a `privilege` if it is to run in Mininet on this machine.
    """

    labels: dict[str, Label]
    scenario: dict[str, Any]
    files: dict[str, str]
    simulate: bool
    version: str
    code: str
    data: str
    privilege: Privilege | None
    folders: tuple[str, ...] = ()  # whose files are all among `files`

    def is_input(self, text: str) -> bool:
        """Whether a setting names a file or folder of the user's."""
        return inputs.path_in(text) in self.files or text in self.folders

    @property
    def seed(self) -> int:
        return int(self.scenario["seed"])

    @property
    def title(self) -> str:
        return title_of(self.labels | {"seed": self.seed})

    @property
    def name(self) -> str:
        """Its folder's name: the labels as far as they are safe in one, and a unique tag."""
        words = "_".join([*map(slug, self.labels.values()), f"seed{self.seed}"])
        return f"{words[-120:]}_{tag(sorted(self.labels.items()))}"

    def identity(self) -> dict[str, object]:
        """Return what a finished run must share with this job to stand for it.

        Files count by their content, not their folder. Time-outs change no finished run.
        """

        def portable(text: str) -> str:
            return Path(text).name if self.is_input(text) else text

        scenario = inputs.map_texts(self.scenario | {"timeouts": {}}, portable)
        contents: dict[str, list[str]] = {}
        for path, digest in sorted(self.files.items()):
            contents.setdefault(f"the content of {Path(path).name}", []).append(digest)
        program = {"the backend": backend_of(self.simulate), "flowbid's version": self.version}
        digests = {**contents, "the data": self.data, "flowbid's code": self.code}
        return {**program, **dict(flatten(scenario)), **digests}


def prepare(sweep: Sweep, simulate: bool, here: bool) -> list[SweepJob]:
    """Check every cell, and if they are to run `here`, that this machine can run them."""
    version = importlib.metadata.version("flowbid")
    digests: dict[str, str] = {}

    def job_of(cell: Cell) -> SweepJob:
        try:
            experiment = resolve(loader.load(sweep.scenario, cell.overrides))
            privilege = requirements.require_mininet(experiment) if here and not simulate else None
        except InputError as error:
            place = f"with {title_of(cell.labels)}: " if cell.labels else ""
            raise InputError(f"{place}{error}") from None
        scenario = experiment.scenario.model_dump(mode="json")
        files = inputs.find(scenario, [*sweep.files, *experiment.folders])
        data = experiment.scenario.data
        source = data.model_dump_json(include={"dataset", "path"})
        if source not in digests and experiment.scenario.has_dataset:
            with blamed_on("data.dataset", "read the examples"):
                digests[source] = data.load().digest()
        return SweepJob(
            labels=cell.labels,
            scenario=scenario,
            files=files,
            simulate=simulate,
            version=version,
            code=code.DIGEST,
            data=digests[source] if experiment.scenario.has_dataset else "",
            privilege=privilege,
            folders=tuple(map(str, experiment.folders)),
        )

    importing.forget_edited()
    with randomness.preserved():
        return [job_of(cell) for cell in sweep.cells()]


def title_of(labels: Mapping[str, Label]) -> str:
    return " ".join(f"{name}={label}" for name, label in labels.items())


def slug(label: Label) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", str(label)).strip("-.")[:30] or "x"


def tag(value: object) -> str:
    return hashlib.sha256(as_yaml(value).encode()).hexdigest()[:8]


def backend_of(simulate: bool) -> str:
    return "simulator" if simulate else "mininet"
