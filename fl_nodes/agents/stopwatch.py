"""The time from one aggregation to the next, which the experiment clock adds up."""


class Stopwatch:
    def __init__(self) -> None:
        self._since: float | None = None

    def start(self, now: float) -> None:
        """Only the first call counts. One made before the first auction takes that in too."""
        if self._since is None:
            self._since = now

    def lap(self, now: float) -> float:
        """Return the seconds since the last lap, or since the start."""
        assert self._since is not None
        seconds = now - self._since
        self._since = now
        return seconds
