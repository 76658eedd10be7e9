"""What a plan may choose among: Seo et al.'s data size, distribution and local iterations."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bidding.reverse.settings import ReverseSettings
from fl_nodes.datasets import splitting
from fl_nodes.population import roster
from flowbid.scenario.model import Scenario, resolve
from flowbid_core.errors import InputError

SIZE, SHARD, EPOCHS = "market.required_samples", "data.samples", "training.epochs"
_EPOCHS = 1, 2, 5
_SLACK = 0.1
"""How far the owners' samples, where they are drawn, may be from those of the pilots' seeds."""


@dataclass(frozen=True, order=True)
class Spread:
    """How the data lies among owners. With no `samples`, that is left to the scenario."""

    shard: int
    owners: int
    least_held: int
    most_held: int
    samples: tuple[int, int] | None = None


@dataclass(frozen=True, order=True)
class Choice:
    size: int
    spread: Spread
    epochs: int

    @property
    def share(self) -> float:
        """The paper's gamma: one owner's part of a round's data."""
        return min(self.spread.shard / self.size, 1.0)

    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {SIZE: self.size, EPOCHS: self.epochs}
        if self.spread.samples:
            low, high = self.spread.samples
            settings |= {SHARD: low if low == high else [low, high]}
            settings |= {"data.owners": self.spread.owners}
        return settings


@dataclass(frozen=True)
class Choices:
    """Each axis is in rising order, and a search begins at `start`."""

    sizes: Sequence[int]
    spreads: Sequence[Spread]
    epochs: Sequence[int]
    start: Choice

    def near(self, choice: Choice, any_size: bool = False) -> list[Choice]:
        """Return those that differ in one respect, and in size by only one step unless asked."""
        at = self.sizes.index(choice.size)
        sizes = self.sizes if any_size else self.sizes[max(at - 1, 0) : at + 2]
        return [
            *(replace(choice, epochs=epochs) for epochs in self.epochs),
            *(replace(choice, spread=spread) for spread in _suiting(choice.size, self.spreads)),
            *(_resized(choice, size, self.spreads) for size in sizes),
        ]


def choices_for(
    scenario: Scenario, seeds: Sequence[int], given: Mapping[str, Sequence[int]], fixed: set[str]
) -> Choices:
    """Lay out the choices about a resolved scenario's own. `given` lists, and `fixed` keys stay."""
    assert isinstance(scenario.market, ReverseSettings)
    assert scenario.market.required_samples
    own = Choice(
        scenario.market.required_samples, _spread(scenario, seeds), scenario.training.epochs
    )
    data = scenario.data
    if scenario.population or data.is_natural or not data.samples or fixed & {SHARD, "data.owners"}:
        if SHARD in given:
            raise InputError(
                f"--vary {SHARD}: a population, the data or --set has fixed the owners"
            )
        spreads = [own.spread]
    elif SHARD in given:
        spreads = sorted(_respread(scenario, seeds, shard) for shard in set(given[SHARD]))
    else:
        spreads = sorted(_spreads_about(own.spread, scenario, seeds), key=lambda s: s.shard)
    most = max(spread.least_held for spread in spreads)
    ladder = {round(own.size * 2.0**step) for step in range(-4, 20)} | {most}
    sizes = sorted(size for size in ladder if min(spreads[0].shard, own.size, most) <= size <= most)
    sizes = [own.size] if SIZE in fixed else sorted(set(given.get(SIZE, sizes)))
    if sizes[-1] > most:
        raise InputError(f"{SIZE}: the owners are sure to hold only {most:,}, not {sizes[-1]:,}")
    epochs = [own.epochs] if EPOCHS in fixed else given.get(EPOCHS, [*_EPOCHS, own.epochs])
    start = replace(own, epochs=min(epochs, key=lambda other: abs(other - own.epochs)))
    size = min(sizes, key=lambda size: abs(size - own.size / 4))  # small pilots are quick
    return Choices(sizes, spreads, sorted(set(epochs)), _resized(start, size, spreads))


def _suiting(size: int, spreads: Sequence[Spread]) -> list[Spread]:
    """An owner is paid for all of its shard, so one that is over the size is a last resort."""
    able = [spread for spread in spreads if spread.least_held >= size]
    return [spread for spread in able if spread.shard <= size] or able[:1]


def _resized(choice: Choice, size: int, spreads: Sequence[Spread]) -> Choice:
    nearest = min(_suiting(size, spreads), key=lambda s: abs(s.shard - choice.spread.shard))
    return Choice(size, nearest, choice.epochs)


def _spreads_about(own: Spread, scenario: Scenario, seeds: Sequence[int]) -> Iterator[Spread]:
    yield own
    for shard in own.shard // 2, own.shard * 2:
        with contextlib.suppress(InputError):  # as when the network names an owner
            if 0 < shard <= own.most_held:
                yield _respread(scenario, seeds, shard)


def _respread(scenario: Scenario, seeds: Sequence[int], shard: int) -> Spread:
    """Split the same data, or as near below it as divides, among more owners or fewer."""
    data = scenario.data
    assert data.samples
    scale = shard / (sum(data.samples) / 2)
    low, high = (max(round(end * scale), 1) for end in data.samples)
    owners = data.owners * sum(data.samples) // (low + high)
    if not owners:
        raise InputError(f"{SHARD}: {shard:,} is more than all the owners hold")
    changes = {
        "data": data.model_copy(update={"samples": (low, high), "owners": owners}),
        "market": scenario.market.model_copy(update={"required_samples": 1}),
    }
    changed = resolve(scenario.model_copy(update=changes)).scenario
    return replace(_spread(changed, seeds), samples=(low, high))


def _spread(scenario: Scenario, seeds: Sequence[int]) -> Spread:
    data = scenario.data
    dataset = data.load().encoded(scenario.training.learning_task().labels)

    def held(seed: int) -> int:
        members = roster.enrol(scenario.population, data.owners, seed)
        return splitting.held(dataset, data, seed, list(members), roster.holdings(members))

    totals = [held(seed) for seed in (scenario.seed, *seeds)]
    slack = _SLACK if min(totals) < max(totals) else 0.0
    shard = sum(totals) / len(totals) / data.owners
    if data.samples and not scenario.population and not data.is_natural:
        shard = sum(data.samples) / 2
    least, most = round(min(totals) * (1 - slack)), round(max(totals) * (1 + slack))
    return Spread(round(shard), data.owners, least, most)
