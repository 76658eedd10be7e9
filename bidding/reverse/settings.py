"""The `market` section of a reverse market."""

import dataclasses
from typing import Annotated, Literal, Self

from msgspec.structs import replace
from pydantic import Field, NonNegativeFloat, PositiveInt

from bidding.costs import CostSettings
from bidding.market import MarketSettings
from bidding.mechanisms.bargain import Bargain
from bidding.mechanisms.baselines import HireEveryone, RandomSelection
from bidding.mechanisms.contribution import Contribution
from bidding.mechanisms.fmore import FMore
from bidding.mechanisms.oort import Oort
from bidding.mechanisms.rrafl import Rrafl
from bidding.reverse.auction import Auction
from bidding.reverse.budget import Budget
from bidding.reverse.mechanism import Mechanism
from bidding.reverse.score_auction import ScoreAuction
from bidding.reverse.strategies import AdaptiveMargin, BestEffort, Truthful
from bidding.reverse.strategy import Strategy
from bidding.reverse.tender import Surcharges, Tender
from flowbid_core.errors import InputError, describe
from flowbid_core.events import RunStarted
from flowbid_core.messages import AUCTIONEER
from flowbid_core.plugins import PluginSpec, Slot

MECHANISM = Slot[Mechanism](
    "market.mechanism",
    ("announce", "clear", "settle"),
    {
        "score": ScoreAuction,
        "cheapest": Auction,
        "bargain": Bargain,
        "random": RandomSelection,
        "everyone": HireEveryone,
        "fmore": FMore,
        "rrafl": Rrafl,
        "oort": Oort,
        "contribution": Contribution,
    },
)
STRATEGY = Slot[Strategy](
    "market.strategy",
    ("bid",),
    {"margin": AdaptiveMargin, "truthful": Truthful, "utility": BestEffort},
)


class ReverseSettings(MarketSettings):
    owners_report_quality = True

    kind: Literal["reverse"] = Field(
        default="reverse", description="Owners bid to be hired. See docs/reverse.md."
    )
    required_samples: PositiveInt | None = Field(
        default=None,
        description="Winners are hired until they hold this many. By default, a third of the "
        "owners' samples.",
    )
    target_quality: Annotated[float, Field(gt=0, le=1)] | None = Field(
        default=None,
        description="End the run early, once the global model scores this on the validation set.",
    )
    give_up_after: PositiveInt | None = Field(
        default=None,
        description="End the run once this many refits in a row have called the target "
        "unreachable. See docs/planning.md#rounds-by-eq-20.",
    )
    reject_below_sigma: NonNegativeFloat | None = Field(
        default=1.0,
        description="A model this many standard deviations below the winners' mean quality is "
        "rejected: β of Eq. 7. `null` accepts every model.",
    )
    network_weight: NonNegativeFloat = Field(
        default=0.0,
        description="What a bid is charged for each MB of link bytes that it would add. See "
        "docs/overlays.md#network-aware-auctions.",
    )
    budget: NonNegativeFloat | None = Field(
        default=None,
        description="The most that the consumer pays. See docs/mechanisms.md#a-budget.",
    )
    budget_per: Literal["round", "run"] = Field(
        default="round",
        description="Whether the budget is for each `round`, or for the whole `run`.",
    )
    late_pay: Annotated[float, Field(ge=0, le=1)] = Field(
        default=1.0,
        description="The share of its price that an owner gets if the consumer stops it at work. "
        "See docs/schedules.md#what-is-paid.",
    )
    pay_by_weight: bool = Field(
        default=False,
        description="If true, a payment is multiplied by the weight, up to 1, that the schedule "
        "gives a stale update.",
    )
    value: NonNegativeFloat = Field(
        default=100_000.0,
        description="What a quality of 1 is worth to the consumer. It decides nothing, and enters "
        "only the results.",
    )
    verify: bool = Field(
        default=False,
        description="Check each winner's claims. See docs/populations.md#verification.",
    )
    mechanism: PluginSpec = Field(
        default_factory=dict,
        examples=list(MECHANISM.builtins),
        description="Who wins, and what they are paid. See docs/mechanisms.md.",
    )
    strategy: PluginSpec = Field(
        default_factory=dict,
        examples=list(STRATEGY.builtins),
        description="How owners bid. See docs/reverse.md#how-owners-bid.",
    )
    costs: CostSettings = Field(
        default=CostSettings(),
        description="What training costs the owners. See "
        "docs/reverse.md#costs-and-the-cloud-provider.",
    )

    @property
    def needs_updates_apart(self) -> str | None:
        return "market.verify" if self.verify else None

    def new_budget(self) -> Budget:
        return Budget(self.budget, each_round=self.budget_per == "round")

    def resolve(self, samples_on_offer: int) -> Self:
        """Return these settings with nothing left implicit, or say why no auction could work."""
        if self.give_up_after and not self.target_quality:
            raise InputError("market.give_up_after: there is no market.target_quality to give up")
        required = self.required_samples or -(-samples_on_offer // 3)
        if required > samples_on_offer:
            raise InputError(
                f"market.required_samples: {required:,} can never be met, "
                f"as the owners hold {samples_on_offer:,} samples in all"
            )
        return self.model_copy(
            update={
                "required_samples": required,
                "mechanism": self._checked(MECHANISM.resolve(self.mechanism)),
                "strategy": STRATEGY.resolve(self.strategy),
            }
        )

    def require_schedule(self, name: str, slots: bool) -> None:
        if slots and self.budget is not None and self.budget_per == "round":
            raise InputError(
                f"market.budget_per: under {name} a round pays for the hires of earlier ones, so "
                "the budget must be for the run"
            )
        if slots and self.give_up_after:
            raise InputError(f"market.give_up_after: Eq. 20 does not hold for the rounds of {name}")

    def resolve_strategy(self, strategy: PluginSpec, group: str) -> PluginSpec:
        return dataclasses.replace(STRATEGY, key=f"{group}.strategy").resolve(strategy)

    def plugins_on(self, host: str, strategy: PluginSpec | None) -> list[PluginSpec]:
        if host in self.consumers:
            return []
        return [self.mechanism if host == AUCTIONEER else strategy or self.strategy]

    def describe(self, started: RunStarted) -> RunStarted:
        return replace(started, target_quality=self.target_quality)

    def _checked(self, spec: PluginSpec) -> PluginSpec:
        """Let the mechanism refuse this market before anything starts."""
        if check := getattr(MECHANISM.create(spec), "check", None):
            surcharges: Surcharges | None = (lambda hired: {}) if self.network_weight else None
            try:
                check(
                    Tender(0, AUCTIONEER, 0, surcharges=surcharges, budget=self.new_budget().left)
                )
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, InputError) else describe(error)
                raise InputError(f"{MECHANISM.key}: {spec['use']}: {cause}") from None
        return spec
