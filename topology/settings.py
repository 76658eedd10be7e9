"""The scenario's `network` section."""

from typing import Literal

from flowbid_core.settings import Section, Several
from flowbid_core.units import Bandwidth, Duration


class AccessLinks(Section):
    bandwidth: Bandwidth = 100e6
    delay: Duration = 0.0


class CoreLinks(Section):
    bandwidth: Bandwidth = 1e9
    delay: Duration = 0.0


class NetworkSettings(Section):
    topology: str = "topozoo/Abilene"
    consumers_at: Several[str] = ()
    auctioneer_at: str | None = None
    access: AccessLinks = AccessLinks()
    core: CoreLinks = CoreLinks()
    overlay: Literal["star"] = "star"
    controller: Literal["os-ken", "ryu"] = "os-ken"
