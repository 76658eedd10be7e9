"""Overlays: who sends to whom, and who adds. A planner then chooses the routes."""

from flowbid_core.events import OverlayKind
from sdn_app.overlays.multicast import Multicast
from sdn_app.overlays.scheme import OverlayScheme
from sdn_app.overlays.star import Star
from sdn_app.overlays.tree import Tree

__all__ = ["OverlayScheme", "create"]


def create(kind: OverlayKind, fan_in: int) -> OverlayScheme:
    """Return the scheme that `network.overlay` names."""
    schemes: dict[OverlayKind, OverlayScheme] = {
        "star": Star(),
        "multicast": Multicast(),
        "tree": Tree(fan_in),
    }
    return schemes[kind]
