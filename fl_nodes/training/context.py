"""What a trainer may know of the job that it is given."""

from collections.abc import Mapping
from dataclasses import dataclass

from flowbid_core.plugins import Context


@dataclass(kw_only=True)
class TrainingContext(Context):
    """`attributes` are those of the owner's winning bid. In a forward market it has none."""

    attributes: Mapping[str, float]

    @property
    def owner(self) -> str:
        return self.host
