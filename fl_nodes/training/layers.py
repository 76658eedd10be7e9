"""Parts of the built-in models. The last two compute what torch's own do, in less time on a CPU."""

import torch
from torch import Tensor, nn


class FlattenToFloats(nn.Flatten):
    """A data set of whole numbers gives int64, which a linear layer does not take."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs).float()


class ChannelsLast(nn.Sequential):
    """Lays images out as floats with their channels last, which halves the time of its layers.

    The weights keep their layout, so a user's trainer can still view them as flat.
    """

    def forward(self, images: Tensor) -> Tensor:
        images = images[:, None] if images.ndim == 3 else images
        laid_out = images.to(torch.float32, memory_format=torch.channels_last)
        scores: Tensor = super().forward(laid_out)  # type: ignore[no-untyped-call]
        return scores


class MaxPool(nn.MaxPool2d):
    """Over 2 by 2. Torch's own finds where each maximum was, which only a gradient needs."""

    def __init__(self) -> None:
        super().__init__(kernel_size=2)

    def forward(self, images: Tensor) -> Tensor:
        if images.requires_grad:
            return nn.functional.max_pool2d(images, self.kernel_size)
        rows = torch.maximum(images[..., :-1:2, :], images[..., 1::2, :])
        return torch.maximum(rows[..., :-1:2], rows[..., 1::2])
