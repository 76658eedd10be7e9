"""The model goes down once, through OpenFlow groups. Updates come up as in a star."""

from sdn_app.overlays.star import Star


class Multicast(Star):
    multicast = True
