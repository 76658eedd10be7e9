import pytest
import torch
from torch import nn

from fl_nodes.training.layers import ChannelsLast, MaxPool


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 17, 20), (2, 6, 9)])
@pytest.mark.parametrize("learning", [True, False])
def test_they_compute_what_torchs_own_do(shape, learning):
    torch.manual_seed(0)
    images, convolution = torch.randn(4, *shape), nn.Conv2d(shape[0], 3, 5)
    with torch.set_grad_enabled(learning):
        ours = ChannelsLast(convolution, MaxPool(), nn.Flatten())(images)
        torchs = nn.Sequential(convolution, nn.MaxPool2d(2), nn.Flatten())(images)
    torch.testing.assert_close(ours, torchs)
