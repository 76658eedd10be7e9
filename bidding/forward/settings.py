"""The `market` section of a forward market."""

from typing import Annotated, Literal, Self

from msgspec.structs import replace
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bidding.bidders import BIDDER
from bidding.bidders.bidder import Bidder, Terms
from bidding.costs import CostSettings
from bidding.forward import protocol
from bidding.forward.stage import Stage
from bidding.market import MarketSettings
from flowbid_core.errors import InputError
from flowbid_core.events import Forward, RunStarted
from flowbid_core.plugins import PluginSpec
from flowbid_core.seeds import derive
from flowbid_core.settings import Label, Section, Several, Span, like, validate
from flowbid_core.units import Duration

_MOST_ROUNDS = 100_000

_Budget = Annotated[int, Field(ge=0, le=10**6)]


class _OwnerCosts(CostSettings):
    """A fiftieth of the reverse market's, in keeping with these budgets. No bid depends on them."""

    per_sample: Span[NonNegativeFloat] = like(CostSettings, "per_sample", default=(0.002, 0.004))
    per_joule: NonNegativeFloat = like(CostSettings, "per_joule", default=2.0)
    per_ghz: PositiveFloat = like(CostSettings, "per_ghz", default=0.2)


class _Entry(Section):
    """The keys of a bidder's entry that are the consumer's, and not the class's parameters."""

    label: Label
    budget: _Budget


class ForwardSettings(MarketSettings):
    kind: Literal["forward"] = Field(
        default="forward",
        description="Consumers bid for owners. Money is whole numbers. See docs/forward.md.",
    )
    bidders: Annotated[Several[PluginSpec], Field(min_length=1, max_length=250)] = Field(
        default=(
            {"use": "lin"},
            {"use": "br-linear"},
            {"use": "paced"},
        ),
        examples=list(BIDDER.builtins),
        description="One for each consumer, 250 at most. An entry may also give its consumer's "
        "own `label` and `budget`.",
    )
    warmup_sessions: NonNegativeInt = Field(
        default=20,
        description="Sessions of practice, which give the bidders a history and count for no "
        "result.",
    )
    sessions: PositiveInt = Field(
        default=5,
        description="Sessions after the warm-up. A run has at most 100,000 rounds in all.",
    )
    budget: _Budget = Field(default=150, description="What each consumer may spend.")
    budget_per: Literal["session", "run"] = Field(
        default="session",
        description="Whether the budget is for each `session`, or must last the whole `run`.",
    )
    value: PositiveFloat = Field(
        default=protocol.VALUE, description="The revenue from one unit of utility: ζ."
    )
    pricing: Literal["second", "first"] = Field(
        default="second",
        description="The winner pays the `second` price, or the `first`. See "
        "docs/forward.md#first-price.",
    )
    reserve: PositiveInt = Field(default=protocol.RESERVE, description="The lowest price.")
    max_bid: Annotated[int, Field(ge=1, le=10_000)] = Field(
        default=protocol.MAX_BID, description="The highest bid."
    )
    roi_floor: NonNegativeFloat = Field(
        default=protocol.ROI_FLOOR,
        description="The least return on investment that bidders should keep to. 0 is none.",
    )
    utility: Literal["gain", "shapley"] = Field(
        default=protocol.UTILITY,
        description="How an owner's utility is measured. See docs/forward.md#a-session.",
    )
    bid_timeout: Annotated[Duration, Field(ge=0.001, le=2e6)] = Field(
        default=2.0, description="A bidder that takes longer makes no bid in that auction."
    )
    costs: _OwnerCosts = Field(
        default=_OwnerCosts(), description="What training costs the owners. No bid depends on it."
    )

    @property
    def consumers(self) -> tuple[str, ...]:
        return tuple(f"c{number}" for number in range(1, len(self.bidders) + 1))

    @property
    def needs_updates_apart(self) -> str | None:
        """Its consumers must see each update by itself, to measure its utility."""
        return "a forward market"

    def resolve(self, samples_on_offer: int) -> Self:
        """Return these settings with every bidder's label, budget and parameters written out."""
        if self.reserve > self.max_bid:
            raise InputError(f"market.reserve: no bid can reach it, as max_bid is {self.max_bid}")
        return self.model_copy(update={"bidders": tuple(map(self._resolve, self.bidders))})

    def _resolve(self, entry: PluginSpec) -> PluginSpec:
        spec = BIDDER.resolve(_parameters(entry))
        own = {"label": spec["use"].rpartition(":")[2], "budget": self.budget}
        own |= {key: entry[key] for key in own if key in entry}
        checked = validate(_Entry, own, BIDDER.key)
        # A budget that was not given stays so, or changing market.budget would not reach it.
        return (
            spec
            | {"label": checked.label}
            | ({"budget": checked.budget} if "budget" in entry else {})
        )

    def rounds(self, training_rounds: int) -> int:
        return len(self.stages(training_rounds))

    def plugins_on(self, host: str, strategy: PluginSpec | None) -> list[PluginSpec]:
        return [self._entry(host)] if host in self.consumers else []

    def describe(self, started: RunStarted) -> RunStarted:
        labels = {consumer: self.label_of(consumer) for consumer in self.consumers}
        terms = Forward(labels, self.value, self.warmup_sessions, self.sessions)
        return replace(started, forward=terms)

    def label_of(self, consumer: str) -> str:
        return str(self._entry(consumer)["label"])

    def bidder_of(self, consumer: str, seed: int) -> Bidder:
        return BIDDER.create(_parameters(self._entry(consumer)), derive(seed, "bidder", consumer))

    def terms_of(self, consumer: str, owners: int) -> Terms:
        requests = owners * self._sessions_a_budget
        budget = self._entry(consumer).get("budget", self.budget)
        first_price = self.pricing == "first"
        return Terms(
            budget, requests, self.value, self.roi_floor, self.reserve, self.max_bid, first_price
        )

    def allowance(self, consumer: str, stage: Stage, left: int) -> int:
        """Return what a consumer may spend as a session opens, given what it had left.

        The warm-up is practice: each session of it has a session's share, outside the budget.
        """
        budget: int = self._entry(consumer).get("budget", self.budget)
        if stage.warmup:
            return -(-budget // self._sessions_a_budget)
        return budget if self.sessions_left(stage) == self._sessions_a_budget else left

    def sessions_left(self, stage: Stage) -> int:
        """Return how many sessions the money must last for, this one included."""
        if stage.warmup or self.budget_per == "session":
            return 1
        return self.warmup_sessions + self.sessions - stage.session + 1

    def stages(self, rounds: int) -> list[Stage]:
        """List the run's rounds. A warm-up session has one, to measure utility; others `rounds`."""
        if (count := self.warmup_sessions + self.sessions * rounds) > _MOST_ROUNDS:
            raise InputError(
                f"market.sessions: {count:,} rounds in all are over the limit of {_MOST_ROUNDS:,}"
            )
        stages: list[Stage] = []
        for session in range(1, self.warmup_sessions + self.sessions + 1):
            warmup = session <= self.warmup_sessions
            own = 1 if warmup else rounds
            for step in range(1, own + 1):
                stage = Stage(
                    round=len(stages) + 1,
                    session=session,
                    warmup=warmup,
                    opens_session=step == 1,
                    closes_session=step == own,
                    rounds=own,
                )
                stages.append(stage)
        return stages

    @property
    def _sessions_a_budget(self) -> int:
        return self.sessions if self.budget_per == "run" else 1

    def _entry(self, consumer: str) -> PluginSpec:
        return self.bidders[int(consumer[1:]) - 1]


def _parameters(entry: PluginSpec) -> PluginSpec:
    return {key: value for key, value in entry.items() if key not in _Entry.model_fields}
