"""An entry of the scenario's `events`."""

from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import (
    Field,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from flowbid_core.events import FaultKind
from flowbid_core.settings import Section, Several
from flowbid_core.units import Bandwidth, Duration
from topology.link_settings import Ends

_KEYS = (*get_args(FaultKind), "crash_winners", "straggle_winners")
_NEEDS = {"link_slow": "bandwidth", "straggle": "by"}

Owners = Annotated[Several[str], Field(min_length=1)]


class Fault(Section):
    """One thing that happens in a round."""

    round: PositiveInt = Field(
        description="The round in which it happens. A forward market's warm-up counts."
    )
    after: Annotated[Duration, Field(le=86_400)] = Field(
        default=0.05,
        description="How long after the models begin to leave. If the round ends sooner, it "
        "happens then.",
    )
    link_down: Ends | None = Field(
        default=None,
        description="A link fails. Its two ends are switches, by name or label, or a host and its "
        "switch.",
    )
    link_up: Ends | None = Field(default=None, description="That link works again.")
    link_slow: Ends | None = Field(
        default=None, description="That link gets a new `bandwidth`, in both directions."
    )
    bandwidth: Bandwidth = Field(
        default=None,
        description="Required for `link_slow`. It may also be higher than before, or `unlimited`.",
    )
    switch_down: str | None = Field(
        default=None, description="Every link of this switch fails, which cuts off its hosts."
    )
    switch_up: str | None = Field(default=None, description="That switch works again.")
    crash: Owners | None = Field(default=None, description="These owners are killed.")
    crash_winners: PositiveInt | None = Field(
        default=None, description="This many of the round's winners are killed, drawn by the seed."
    )
    straggle: Owners | None = Field(
        default=None, description="These owners freeze, whatever they are doing, for the time `by`."
    )
    straggle_winners: PositiveInt | None = Field(
        default=None, description="This many of the round's winners freeze, drawn by the seed."
    )
    by: Annotated[Duration, Field(gt=0, le=86_400)] | None = Field(
        default=None, description="How long a straggler freezes."
    )
    leave: Owners | None = Field(
        default=None, description="These owners finish the round, and take part in no later one."
    )
    join: Owners | None = Field(
        default=None,
        description="These owners take part from the next round on. One that crashed starts with "
        "no state. One that has neither left nor could have crashed stays out until then.",
    )
    restart: Literal["controller"] | None = Field(
        default=None, description="The controller's process ends, and another takes over."
    )

    @property
    def key(self) -> str:
        return self._keys()[0]

    @property
    def kind(self) -> FaultKind:
        return cast("FaultKind", self.key.removesuffix("_winners"))

    @property
    def target(self) -> Any:
        """A link's ends, a switch, some owners, or a number of winners."""
        return getattr(self, self.key)

    def _keys(self) -> list[str]:
        return [key for key in _KEYS if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        keys = self._keys()
        if len(keys) != 1:
            given = f"has {' and '.join(keys)}" if keys else "has none"
            raise ValueError(f"an event takes one of {', '.join(_KEYS)}; this {given}")
        stated = {"bandwidth": "bandwidth" in self.model_fields_set, "by": self.by is not None}
        for extra, is_stated in stated.items():
            if is_stated != (_NEEDS.get(self.kind) == extra):
                raise ValueError(f"{self.key} {'takes no' if is_stated else 'needs'} `{extra}`")
        return self

    @model_serializer(mode="wrap")
    def _save_its_own(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        own = "round", "after", self.key, _NEEDS.get(self.kind)
        return {key: value for key, value in dump(self).items() if key in own}
