"""A schedule of your own: aggregate once a time has passed, and let slow owners work on.

flowbid run small --simulate --set training.schedule=examples/time_window.py:TimeWindow
"""

from fl_nodes import Progress


class TimeWindow:
    def __init__(self, seconds: float = 1.0, concurrency: int = 4) -> None:
        self.seconds = seconds
        self.concurrency = concurrency

    def hires(self, progress: Progress) -> int:
        return self.concurrency - progress.working

    def is_ready(self, progress: Progress) -> bool:
        return progress.seconds >= self.seconds

    def weight(self, staleness: int) -> float:
        return 0.5**staleness
