"""The scenario's `population`: named groups of owners. The launcher reads this, so no torch."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    Tag,
    model_serializer,
    model_validator,
)

from bidding.reverse.settings import STRATEGY
from fl_nodes.training.trainers import TRAINER
from flowbid_core.plugins import PluginSpec
from flowbid_core.settings import Label, Section, Several, Span
from flowbid_core.units import Duration
from topology.devices import Online, OwnBandwidth

MOST_OWNERS = 60_000

Behaviour = Literal["honest", "overstates_quality", "overstates_data", "free_rider", "flips_labels"]


class Group(Section):
    """What a group leaves out, its owners take from the scenario's other sections."""

    label: Label | None = Field(
        default=None, description="Its name in the results. By default, the group's name."
    )
    count: Annotated[int, Field(ge=0, le=MOST_OWNERS)] = Field(
        default=1, description="Owners in the group, which may be 0."
    )
    samples: Span[PositiveInt] | None = Field(
        default=None, description="The samples that an owner holds. By default, `data.samples`."
    )
    noise: Span[Annotated[float, Field(ge=0, le=1)]] | None = Field(
        default=None,
        description="The share of labels that are wrong. By default, `data.label_noise`.",
    )
    cost: Span[NonNegativeFloat] | None = Field(
        default=None,
        description="What using one sample costs the owner. By default, `market.costs.per_sample`.",
    )
    speed: Span[PositiveFloat] | None = Field(
        default=None,
        description="The GHz of the owner's own modelled CPU. By default, "
        "`market.costs.frequency_ghz`.",
    )
    spending: Span[PositiveFloat] | None = Field(
        default=None,
        description="In place of `speed`: the owner rents its CPUs. By default, "
        "`market.costs.spending`. See docs/reverse.md#costs-and-the-cloud-provider.",
    )
    location: Annotated[Several[str], Field(min_length=1)] | None = Field(
        default=None,
        description="A place, or a list of places that the owners take in turn. By default they "
        "are spread over the network.",
    )
    bandwidth: OwnBandwidth | None = Field(
        default=None,
        description="The capacity of the owner's link, both ways. With a `trace`, the most that it "
        "reaches. By default, `network.access`.",
    )
    delay: Duration | None = Field(
        default=None,
        description="The delay of the owner's link, one way. By default, `network.access`.",
    )
    trace: Path | None = Field(
        default=None,
        description="A file of rows `seconds Mbit/s` that the owner's link follows, or a folder "
        "from which each owner draws one. See docs/devices.md#traces.",
    )
    online: Online | None = Field(
        default=None,
        description="The share of time in which the owner is online, or a file of rows `start end` "
        "in seconds, or a folder of such files. By default, always. See docs/devices.md#online.",
    )
    spell: Annotated[Duration, Field(ge=0.1)] | None = Field(
        default=None,
        description="With a share as `online`: how long the owner stays online at a time, on "
        "average. By default, 5min.",
    )
    strategy: PluginSpec | None = Field(
        default=None,
        examples=list(STRATEGY.builtins),
        description="How its owners bid, in a reverse market only. By default, `market.strategy`.",
    )
    trainer: PluginSpec | None = Field(
        default=None,
        examples=list(TRAINER.builtins),
        description="What its owners do with the global model. By default, `training.trainer`.",
    )
    behaviour: Behaviour = Field(
        default="honest",
        description="Honest, or how its owners cheat. See docs/populations.md#dishonest-owners.",
    )
    exaggeration: Annotated[float, Field(gt=1, le=100)] | None = Field(
        default=None,
        description="By what factor the two behaviours that overstate do so. By default, 3.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.speed and self.spending:
            raise ValueError("spending buys a speed, so give one or the other")
        if self.exaggeration and not self.behaviour.startswith("overstates"):
            raise ValueError(f"exaggeration does not apply to the behaviour {self.behaviour}")
        if self.spell and not isinstance(self.online, float):
            raise ValueError("spell applies only where online is a share of time, such as 80%")
        return self

    @model_serializer(mode="wrap")
    def _save_stated(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None}


Groups = dict[str, Group]


def _form(value: object) -> str | None:
    if isinstance(value, dict):
        return "form=groups"
    return "form=file" if isinstance(value, str | Path) else None


Population = Annotated[
    Annotated[Groups, Tag("form=groups")] | Annotated[Path, Tag("form=file")],
    Discriminator(
        _form,
        custom_error_type="population",
        custom_error_message="should be a CSV file, or groups such as {phones: {count: 20}}",
    ),
]
