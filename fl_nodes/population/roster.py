"""Who the owners are, drawn from the seed and the population alone, so never from the mechanism.

The launcher reads this, so no torch here.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bidding.costs import CostSettings
from bidding.market import MarketSettings
from fl_nodes.population.groups import MOST_OWNERS, Group, Groups, Population
from fl_nodes.population.groups_csv import read_groups
from fl_nodes.settings import DataSettings, Holding, draw_samples
from fl_nodes.training.trainers import TRAINER
from flowbid_core import seeds
from flowbid_core.errors import InputError
from flowbid_core.plugins import PluginSpec
from flowbid_core.reading.spelling import printable
from topology.devices import SPELL, Device

_EXAGGERATION = 3.0


@dataclass(frozen=True)
class Member:
    """One owner's draw. What is None is left to the scenario's other sections."""

    group: Group
    holding: Holding
    place: str | None

    def costs(self, common: CostSettings) -> CostSettings:
        group = self.group
        own: dict[str, object] = {"per_sample": group.cost or common.per_sample}
        if group.speed:
            own |= {"frequency_ghz": group.speed, "spending": None}
        if group.spending:
            own |= {"spending": group.spending}
        return common.model_copy(update=own)


def resolve(
    population: Population | None, data: DataSettings, market: MarketSettings
) -> tuple[Groups | None, DataSettings]:
    """Return the groups with nothing left implicit, and `data` with their number of owners."""
    if population is None:
        return None, data
    source = "population."
    if isinstance(population, Path):
        source, population = f"{population}, ", read_groups(population)
    groups = {
        name: _resolve(name, group, market, source + name) for name, group in population.items()
    }
    count = sum(group.count for group in groups.values())
    if not 0 < count <= MOST_OWNERS:
        raise InputError(f"population: it has {count:,} owners, and may have 1 to {MOST_OWNERS:,}")
    if "owners" in data.model_fields_set and data.owners != count:
        raise InputError(
            f"data.owners: {data.owners:,} is not the population's {count:,}; "
            f"leave it out, or set it to {count}"
        )
    return groups, data.model_copy(update={"owners": count})


def _resolve(name: str, group: Group, market: MarketSettings, where: str) -> Group:
    if group.behaviour == "overstates_quality" and not market.owners_report_quality:
        raise InputError(
            f"{where}: in a {market.kind} market owners report no quality to overstate"
        )
    written: dict[str, object] = {"label": group.label or printable(name)}
    if isinstance(group.online, Path):
        written["online"] = Path(os.path.abspath(group.online))
    elif group.online:
        written["spell"] = group.spell or SPELL
    if group.trace:
        written["trace"] = Path(os.path.abspath(group.trace))
    if group.strategy is not None:
        written["strategy"] = market.resolve_strategy(group.strategy, where)
    if group.trainer is not None:
        written["trainer"] = replace(TRAINER, key=f"{where}.trainer").resolve(group.trainer)
    if group.behaviour.startswith("overstates"):
        written["exaggeration"] = group.exaggeration or _EXAGGERATION
    return group.model_copy(update=written)


def enrol(population: Population | None, owners: int, seed: int) -> dict[str, Member]:
    """Number the owners of a resolved population through its groups, in their order."""
    assert not isinstance(population, Path), "the population has been resolved"
    members: dict[str, Member] = {}
    for group in population.values() if population else [Group(label="owners", count=owners)]:
        for turn in range(group.count):
            name = f"o{len(members) + 1}"
            holding = Holding(
                group.samples and draw_samples(seed, name, group.samples),
                group.noise and seeds.stream(seed, "group noise", name).uniform(*group.noise),
                flipped=group.behaviour == "flips_labels",
            )
            place = group.location[turn % len(group.location)] if group.location else None
            members[name] = Member(group, holding, place)
    return members


def holdings(members: Mapping[str, Member]) -> dict[str, Holding]:
    return {name: member.holding for name, member in members.items()}


def trainers(members: Mapping[str, Member]) -> dict[str, PluginSpec]:
    return {name: member.group.trainer for name, member in members.items() if member.group.trainer}


def places(members: Mapping[str, Member]) -> dict[str, str]:
    return {name: member.place for name, member in members.items() if member.place}


def devices(members: Mapping[str, Member]) -> dict[str, Device]:
    groups = {name: member.group for name, member in members.items()}
    return {
        name: Device(g.bandwidth, g.delay, g.trace, g.online, g.spell) for name, g in groups.items()
    }
