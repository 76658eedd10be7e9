"""Wrong labels, as careless and dishonest owners hold them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fl_nodes.datasets.dataset import Dataset, Labels
from flowbid_core.errors import InputError


class LabelNoise:
    def __init__(self, dataset: Dataset) -> None:
        self._kind = dataset.coding.kind
        self._classes = dataset.classes
        self._all = dataset.train.labels

    def mislabel(self, labels: Labels, levels: Sequence[float], seed: int) -> Labels:
        """Draw one level, and give that share another class, or a random example's labels."""
        if not any(levels):
            return labels
        rng = np.random.default_rng(seed)
        wrong = rng.permutation(len(labels))[: round(rng.choice(levels) * len(labels))]
        if self._kind == "classes":
            steps = rng.integers(1, self._classes, len(wrong))
            labels[wrong] = (labels[wrong] + steps) % self._classes
        else:
            labels[wrong] = self._all[rng.integers(len(self._all), size=len(wrong))]
        return labels

    def flip(self, labels: Labels) -> Labels:
        """Reverse the order of the classes, or of each target's range."""
        if self._kind == "tokens":
            raise InputError("population: flips_labels needs classes or numbers, not tokens")
        ends = self._classes - 1 if self._kind == "classes" else self._ends
        flipped: Labels = ends - labels
        return flipped

    @cached_property
    def _ends(self) -> Labels:
        return np.asarray(self._all.min(axis=0) + self._all.max(axis=0))
