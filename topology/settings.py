"""The keys of the scenario's `network` section that lay the network out."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from flowbid_core.settings import Section, Several, Span
from flowbid_core.units import Duration, format_bandwidth, parse_bandwidth
from topology import catalog
from topology.link_settings import AccessLinks, CoreLinks, NamedLink
from topology.sources.generators import GENERATORS

_MOST_STREAMS = 100

TopologySpec = Annotated[
    catalog.Spec,
    BeforeValidator(catalog.as_spec),
    PlainSerializer(lambda spec: spec if len(spec) > 1 else spec["use"]),
]

# The least is the kernel's smallest quota, 1 ms of each 100.
Cores = Annotated[float, Field(ge=0.01, le=1024)]


class CpuLimits(Section):
    owners: Span[Cores] | None = Field(
        default=None, description="Cores for each owner. By default there is no limit."
    )
    consumers: Cores | None = Field(
        default=None, description="Cores for each consumer. By default there is no limit."
    )


def parse_rate(text: object) -> float:
    rate = parse_bandwidth(text, or_zero=True)
    if rate is None:
        raise ValueError("a stream's rate cannot be unlimited")
    return rate


Rates = Annotated[
    Span[Annotated[float, BeforeValidator(parse_rate)]],
    PlainSerializer(lambda rates: [format_bandwidth(rate) for rate in rates]),
]


class Streams(Section):
    """`count` similar streams. The key `from` is held as `from_`, since Python reserves it."""

    from_: str | None = Field(
        default=None, description="The place where it starts. By default it is drawn from the seed."
    )
    to: str | None = Field(
        default=None,
        description="The place where it ends, which must be another. By default it is drawn from "
        "the seed.",
    )
    rate: Rates = Field(
        description="One rate, or a range from which the seed draws again in each period."
    )
    period: Annotated[Duration, Field(ge=0.01)] = Field(
        default=1.0, description="How long a rate lasts."
    )
    count: Annotated[int, Field(ge=1)] = Field(
        default=1, description="How many such streams there are. Each draws its own ends and rates."
    )

    @model_validator(mode="before")
    @classmethod
    def _read_from(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {"from_" if key == "from" else key: value for key, value in values.items()}

    @model_serializer(mode="wrap")
    def _save_from(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key.removesuffix("_"): value for key, value in dump(self).items()}


def _check_count(background: tuple[Streams, ...]) -> tuple[Streams, ...]:
    count = sum(streams.count for streams in background)
    if count > _MOST_STREAMS:
        raise ValueError(f"{count:,} streams are over the limit of {_MOST_STREAMS}")
    return background


class Layout(Section):
    topology: TopologySpec = Field(
        default={"use": catalog.DEFAULT},
        examples=list(GENERATORS),
        description="A real network, a file, a generator or a list of links. See "
        "docs/networks.md#topologies.",
    )
    consumers_at: Several[str] = Field(
        default=(),
        description="The places of the consumers, which take them in turn. By default, the "
        "switches with most links.",
    )
    owners_at: Several[str] = Field(
        default=(),
        description="Owners are spread evenly over these places, in an order drawn from the seed. "
        "A place named twice gets twice the owners. By default: every switch, a generator's edge "
        "or a `Topo`'s hosts.",
    )
    auctioneer_at: str | None = Field(
        default=None,
        description="The place of the controller's own host, to which bids travel. By default, "
        "the switch with most links.",
    )
    access: AccessLinks = Field(
        default=AccessLinks(),
        description="The links from hosts to their switches. See docs/networks.md#conditions.",
    )
    core: CoreLinks = Field(
        default=CoreLinks(),
        description="The links between switches. See docs/networks.md#conditions.",
    )
    published_speeds: bool = Field(
        default=False,
        description="Whether links take the speeds that a topology's file gives. See "
        "docs/networks.md#files.",
    )
    links: Several[NamedLink] = Field(
        default=(), description="Bandwidth, delay, jitter or loss for single links."
    )
    cpu: CpuLimits = Field(
        default=CpuLimits(),
        description="Limits on the hosts' CPUs. See docs/networks.md#cpu-limits.",
    )
    background: Annotated[Several[Streams], AfterValidator(_check_count)] = Field(
        default=(),
        description="Streams of background traffic. See docs/networks.md#background-traffic.",
    )

    def resolve(self) -> Self:
        """Return these settings with nothing left implicit."""
        return self.model_copy(update={"topology": catalog.resolve(self.topology)})
