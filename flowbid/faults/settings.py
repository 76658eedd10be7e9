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
    """One thing that happens in a round, so long `after` its models have begun to leave."""

    round: PositiveInt
    after: Annotated[Duration, Field(le=86_400)] = 0.05
    link_down: Ends | None = None
    link_up: Ends | None = None
    link_slow: Ends | None = None
    bandwidth: Bandwidth = None
    switch_down: str | None = None
    switch_up: str | None = None
    crash: Owners | None = None
    crash_winners: PositiveInt | None = None
    straggle: Owners | None = None
    straggle_winners: PositiveInt | None = None
    by: Annotated[Duration, Field(gt=0, le=86_400)] | None = None
    leave: Owners | None = None
    join: Owners | None = None
    restart: Literal["controller"] | None = None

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
        if len(keys := self._keys()) != 1:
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
