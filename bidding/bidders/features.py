"""What bidders are told of an owner."""

from collections.abc import Mapping

Features = Mapping[str, float | str]
"""What is declared about an owner. Text is a category, such as the owner's name."""
