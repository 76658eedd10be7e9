"""A function as a model. Its backbone of 3 million weights is frozen, so only its head travels.

flowbid run small --simulate --set training.model=examples/frozen_backbone.py:probe
"""

import math

from torch import nn


def probe(shape: tuple[int, ...], classes: int, features: int = 4096) -> nn.Module:
    # Random features stand in here for a pretrained network, which you would load from a file.
    backbone = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), features), nn.ReLU())
    return nn.Sequential(backbone.requires_grad_(False), nn.Linear(features, classes))
