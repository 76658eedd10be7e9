"""Each client's images: an equal slice of the training set, of which it holds a fifth out."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import torch
from flwr.app import Context
from torch.utils.data import DataLoader, Subset, TensorDataset

_loaded: dict[str, TensorDataset] = {}  # so that a process reads each file once


def dataset(folder: str, split: str) -> TensorDataset:
    if split not in _loaded:
        images = _read(Path(folder, f"{split}-images-idx3-ubyte.gz"), header=16)
        labels = _read(Path(folder, f"{split}-labels-idx1-ubyte.gz"), header=8)
        _loaded[split] = TensorDataset(images.view(-1, 1, 28, 28), labels.long())
    return _loaded[split]


def loaders(context: Context) -> tuple[DataLoader[Any], DataLoader[Any]]:
    """Return this client's training and held-out images."""
    everything = dataset(context.run_config["data-folder"], "train")
    first, step = context.node_config["partition-id"], context.node_config["num-partitions"]
    own = range(first, len(everything), step)
    cut, batch_size = len(own) * 4 // 5, context.run_config["batch-size"]
    return (
        DataLoader(Subset(everything, own[:cut]), batch_size, shuffle=True),
        DataLoader(Subset(everything, own[cut:]), batch_size),
    )


def _read(file: Path, header: int) -> torch.Tensor:
    return torch.tensor(np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header))
