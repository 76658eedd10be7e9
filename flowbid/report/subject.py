"""The run that a report is about, as its folder tells it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from flowbid.report import plots
from flowbid.report.document import Source
from flowbid.report.metric import ShownMetric
from flowbid.results import Results, Round, exports
from flowbid.scenario import yaml_text
from flowbid.scenario.inputs import flatten
from flowbid_core.errors import InputError
from flowbid_core.reading.spelling import printable
from topology.network import Network

MOST_BIDS = 500
_MOST_ROWS = 200_000  # of all stops of the slider together, which is some 10 MB of a page


@dataclass(frozen=True)
class Subject:
    """`settings` has the scenario by dotted key. It is not validated, since that would need the
    run's plug-ins and data, and a version of flowbid that knows its keys.
    """

    name: str
    results: Results
    network: Network | None
    settings: dict[str, Any]
    only_round: int | None = None

    @classmethod
    def of(cls, path: Path, results: Results) -> Self:
        file = path / "network.json"
        try:
            network = msgspec.json.decode(file.read_bytes(), type=Network)
        except FileNotFoundError:
            network = None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{file} is damaged: {error}") from None
        return cls(name_of(path), results, network, settings_of(path))

    @property
    def source(self) -> Source:
        return "measured" if self.results.measured else "predicted"

    @property
    def metric(self) -> ShownMetric:
        return ShownMetric.of(self.results.started.metric)

    @functools.cached_property
    def rows(self) -> list[exports.RoundRow]:
        return list(exports.round_rows(self.results))

    @functools.cached_property
    def labels(self) -> dict[str, str]:
        """What each consumer is called in a legend."""
        started, bidders = self.results.started, self.results.market.bidders
        return {name: f"{name} {bidders.get(name, '')}".strip() for name in started.consumers}

    @functools.cached_property
    def stops(self) -> Sequence[Round]:
        """The rounds that the slider stops at: all, unless the page would be too heavy."""
        rounds = self.results.rounds
        if self.only_round:
            return [round for round in rounds if round.number == self.only_round]
        links = sum(len(part.cost.links) for part in self.results.parts)
        rows = links + sum(min(len(round.owners), 2 * MOST_BIDS) for round in rounds)
        return plots.thinned(rounds, max(2, len(rounds) * _MOST_ROWS // max(rows, 1)))

    def by_round(
        self, figure: Callable[[exports.RoundRow], float | None]
    ) -> Iterator[tuple[int, float | None]]:
        """Yield each round with the sum of a figure over its consumers."""
        count = len(self.results.started.consumers)
        for first in range(0, len(self.rows), count):
            values = [v for v in map(figure, self.rows[first : first + count]) if v is not None]
            yield self.rows[first].round, sum(values) if values else None


def name_of(path: Path) -> str:
    return printable(path.resolve().name)


def settings_of(path: Path) -> dict[str, Any]:
    file = path / "scenario.yaml"
    if not file.exists():
        return {}
    scenario = yaml_text.parse(file.read_bytes(), str(file))
    return dict(flatten(scenario)) if isinstance(scenario, dict) else {}
