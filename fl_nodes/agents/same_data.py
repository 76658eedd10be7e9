"""A part of a consumer's state that lets a run resume only on the data that it began with."""

from fl_nodes.base_workload import BaseWorkload
from flowbid_core.errors import InputError


class SameData:
    def __init__(self, workload: BaseWorkload) -> None:
        self._workload = workload

    def state_dict(self) -> int:
        return self._workload.checksum

    def load_state_dict(self, checksum: int) -> None:
        if checksum != self._workload.checksum:
            raise InputError("the data has changed since the run began, or a frozen weight has")
