"""A torch Dataset of your own, with nothing of flowbid in it: noisy waves of three frequencies.

flowbid run small --simulate --set data.dataset=examples/waves.py:Waves
"""

import torch
from torch import Tensor
from torch.utils.data import Dataset


class Waves(Dataset[tuple[Tensor, str]]):
    def __init__(self, size: int = 5000) -> None:
        self.kinds = torch.randint(3, (size,))
        angles = (1 + self.kinds[:, None]) * torch.linspace(0, 2 * torch.pi, 32)
        self.waves = (angles + 6 * torch.rand(size, 1)).sin() + 0.5 * torch.randn(size, 32)

    def __len__(self) -> int:
        return len(self.waves)

    def __getitem__(self, index: int) -> tuple[Tensor, str]:
        return self.waves[index], ("low", "middle", "high")[self.kinds[index]]
