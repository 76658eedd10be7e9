"""The scenario's `network` section: a layout, and what the controller does with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveInt

from bidding.market import Auctioneer, MarketSettings
from flowbid_core.errors import InputError
from flowbid_core.events import OverlayKind
from flowbid_core.plugins import PluginSpec
from flowbid_core.settings import Several
from sdn_app import overlays
from sdn_app.planners import PLANNER
from topology.link_settings import Ends
from topology.settings import Layout


class NetworkSettings(Layout):
    overlay: OverlayKind = Field(
        default="star",
        description="How the model goes down and the updates come up. See docs/overlays.md.",
    )
    fan_in: PositiveInt = Field(
        default=2, description="On a `tree`, the most updates that one host receives."
    )
    planner: PluginSpec = Field(
        default_factory=dict,
        examples=list(PLANNER.builtins),
        description="Chooses the routes. See docs/overlays.md#planners.",
    )
    controller: Literal["os-ken", "ryu"] = Field(
        default="os-ken",
        description="The OpenFlow framework: `os-ken`, or `ryu`, which needs `scripts/setup "
        "--ryu`.",
    )
    apps: Several[Path] = Field(
        default=(),
        description="Files with your own Ryu applications. See "
        "docs/overlays.md#your-own-ryu-application.",
    )
    capture: Several[str | Ends] = Field(
        default=(),
        description="What to record as pcap files, in Mininet only: `openflow`, a host's or a "
        "switch's name for all its links, or a link as its two ends. See docs/capture.md.",
    )

    @property
    def scheme(self) -> overlays.OverlayScheme:
        return overlays.create(self.overlay, self.fan_in)

    @property
    def multicast(self) -> bool:
        """Whether the model goes down a tree of groups."""
        return self.scheme.multicast

    @property
    def owners_meet(self) -> bool:
        """Whether a rule may ever join one owner to another."""
        return self.scheme.relayed or bool(self.apps)

    def resolve(self) -> Self:
        apps = tuple(app.expanduser().resolve() for app in self.apps)
        for app in apps:
            if not app.is_file():
                raise InputError(f"network.apps: there is no file {app}")
        resolved = {"planner": PLANNER.resolve(self.planner), "apps": apps}
        return super().resolve().model_copy(update=resolved)

    def refuse_if_summed(self, reason: str | None) -> None:
        """`reason` names what needs to see each update, if anything does."""
        if reason and self.scheme.relayed:
            raise InputError(
                f"network.overlay: {self.overlay} adds updates up on their way, but {reason} "
                "needs each apart; use multicast"
            )

    def require_unicast(self, schedule: str) -> None:
        if self.scheme.multicast or self.scheme.relayed:
            raise InputError(
                f"network.overlay: {self.overlay} serves all winners together, but under "
                f"{schedule} none waits for another; use star"
            )


@dataclass(frozen=True)
class ControllerConfig:
    """What the controller needs of the scenario. `rounds` and `deadline` are `training`'s."""

    network: NetworkSettings
    market: MarketSettings
    auctioneer: type[Auctioneer]
    rounds: int
    deadline: float | None
    seed: int
