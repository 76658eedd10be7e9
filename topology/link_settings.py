"""How a scenario states the conditions of links.

Conditions come in layers, each of which states some of them and leaves the rest to the one below.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from flowbid_core.settings import Section, like
from flowbid_core.units import Bandwidth, Duration, Loss, format_duration, parse_duration
from topology.network import Conditions

GEOGRAPHIC = "geographic"

Layer = dict[str, Any]
"""Some of the fields of `Conditions`, for one direction. The delay may be `GEOGRAPHIC`."""


def parse_delay(text: object) -> float | str:
    return GEOGRAPHIC if text == GEOGRAPHIC else parse_duration(text)


Delay = Annotated[
    float | Literal["geographic"],
    BeforeValidator(parse_delay),
    PlainSerializer(lambda delay: delay if delay == GEOGRAPHIC else format_duration(delay)),
]


def check_ends(ends: object) -> object:
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError(f"expected the two ends of a link, such as [s1, s2], got {ends!r}")
    return ends


Ends = Annotated[tuple[str, str], BeforeValidator(check_ends)]


class Changes(Section):
    """Conditions of which only the stated ones count, and only those are saved."""

    bandwidth: Bandwidth = Field(
        default=None,
        description="The capacity in each direction: `10kbit` to `100Gbit`, or `unlimited`.",
    )
    delay: Delay = Field(
        default=0.0, description="The delay, one way. Between switches it may be `geographic`."
    )
    jitter: Duration = Field(
        default=0.0,
        description="How far a packet's delay may vary either way. At most the delay, on every "
        "link.",
    )
    loss: Loss = Field(
        default=0.0, description="The chance that a packet is lost, as `1%` or `0.01`."
    )

    @property
    def layer(self) -> Layer:
        stated = self.model_fields_set.intersection(Conditions.__struct_fields__)
        return {name: getattr(self, name) for name in stated}

    @model_serializer(mode="wrap")
    def _save_stated(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


class TwoWayChanges(Changes):
    there: Changes = Field(
        default=Changes(),
        description="Bandwidth, delay, jitter or loss for the direction from the first end.",
    )
    back: Changes = Field(
        default=Changes(),
        description="Bandwidth, delay, jitter or loss for the direction to the first end.",
    )

    @property
    def layers(self) -> tuple[Layer, Layer]:
        return self.layer | self.there.layer, self.layer | self.back.layer


class NamedLink(TwoWayChanges):
    """A link `between` two places, `there` from the first; or a `host`'s, `up` from the host."""

    between: Ends | None = Field(
        default=None, description="The link's two ends. It also takes `there` and `back`."
    )
    host: str | None = Field(
        default=None,
        description="In place of `between`: the host whose link this is. It also takes `up` and "
        "`down`.",
    )
    up: Changes = Field(
        default=Changes(),
        description="Bandwidth, delay, jitter or loss for the direction from the host.",
    )
    down: Changes = Field(
        default=Changes(),
        description="Bandwidth, delay, jitter or loss for the direction to the host.",
    )

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.between is None) == (self.host is None):
            raise ValueError("name a link either as `between: [PLACE, PLACE]` or as `host: o1`")
        if self.model_fields_set & ({"up", "down"} if self.between else {"there", "back"}):
            raise ValueError(
                "a host's link goes up and down, and one between places there and back"
            )
        return self

    @property
    def layers(self) -> tuple[Layer, Layer]:
        there, back = super().layers
        return there | self.up.layer, back | self.down.layer


class _Defaults(Section):
    bandwidth: Bandwidth
    delay: Delay = like(Changes, "delay", default=0.0)
    jitter: Duration = like(Changes, "jitter", default=0.0)
    loss: Loss = like(Changes, "loss", default=0.0)

    def _under(self, changes: Changes) -> Layer:
        return {name: getattr(self, name) for name in Conditions.__struct_fields__} | changes.layer


class AccessLinks(_Defaults):
    bandwidth: Bandwidth = like(Changes, "bandwidth", default=100e6)
    up: Changes = like(NamedLink, "up", default=Changes())
    down: Changes = like(NamedLink, "down", default=Changes())

    @property
    def layers(self) -> tuple[Layer, Layer]:
        return self._under(self.up), self._under(self.down)


class CoreLinks(_Defaults):
    bandwidth: Bandwidth = like(Changes, "bandwidth", default=1e9)
    there: Changes = Field(
        default=Changes(),
        description="Bandwidth, delay, jitter or loss for the direction from the lower-numbered "
        "switch.",
    )
    back: Changes = Field(
        default=Changes(),
        description="Bandwidth, delay, jitter or loss for the direction to the lower-numbered "
        "switch.",
    )

    @property
    def layers(self) -> tuple[Layer, Layer]:
        return self._under(self.there), self._under(self.back)
