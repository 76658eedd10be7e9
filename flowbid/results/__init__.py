"""What a run's events come to: whole rounds, and the tables and totals that derive from them."""

from flowbid.results.reducer import Results
from flowbid.results.rounds import ConsumerRound, Round, slowest_part

__all__ = ["ConsumerRound", "Results", "Round", "slowest_part"]
