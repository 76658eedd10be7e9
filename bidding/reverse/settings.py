"""The `market` section of a reverse market."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt

from bidding.costs import CostSettings
from bidding.mechanisms.bargain import Bargain
from bidding.mechanisms.baselines import HireEveryone, RandomSelection
from bidding.mechanisms.fmore import FMore
from bidding.mechanisms.rrafl import Rrafl
from bidding.reverse.auction import Auction
from bidding.reverse.budget import Budget
from bidding.reverse.mechanism import Mechanism
from bidding.reverse.score_auction import ScoreAuction
from bidding.reverse.strategies import AdaptiveMargin, BestEffort, Truthful
from bidding.reverse.strategy import Strategy
from bidding.reverse.tender import Surcharges, Tender
from flowbid_core.errors import InputError, describe
from flowbid_core.messages import AUCTIONEER
from flowbid_core.plugins import PluginSpec, Slot
from flowbid_core.settings import Section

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
    },
)
STRATEGY = Slot[Strategy](
    "market.strategy",
    ("bid",),
    {"margin": AdaptiveMargin, "truthful": Truthful, "utility": BestEffort},
)


class ReverseSettings(Section):
    kind: Literal["reverse"] = "reverse"
    required_samples: PositiveInt | None = None
    target_quality: Annotated[float, Field(gt=0, le=1)] | None = None
    give_up_after: PositiveInt | None = None
    reject_below_sigma: NonNegativeFloat | None = 1.0
    network_weight: NonNegativeFloat = 0.0
    budget: NonNegativeFloat | None = None
    budget_per: Literal["round", "run"] = "round"
    value: NonNegativeFloat = 100_000.0
    verify: bool = False
    mechanism: PluginSpec = Field(default_factory=dict)
    strategy: PluginSpec = Field(default_factory=dict)
    costs: CostSettings = CostSettings()

    @property
    def consumers(self) -> tuple[str, ...]:
        return ("c1",)

    @property
    def needs_updates_apart(self) -> str | None:
        """Why the consumer must see each update by itself, if it must."""
        return "market.verify" if self.verify else None

    def purse(self) -> Budget:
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

    def _checked(self, spec: PluginSpec) -> PluginSpec:
        """Let the mechanism refuse this market before anything starts."""
        if check := getattr(MECHANISM.create(spec), "check", None):
            surcharges: Surcharges | None = (lambda hired: {}) if self.network_weight else None
            try:
                check(Tender(0, AUCTIONEER, 0, surcharges=surcharges, budget=self.purse().left))
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, InputError) else describe(error)
                raise InputError(f"{MECHANISM.key}: {spec['use']}: {cause}") from None
        return spec
