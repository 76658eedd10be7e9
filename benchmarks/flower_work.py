"""The work of flower.py on torch's stock layers and autograd, and a plain loop that does it.

python benchmarks/flower_work.py FOLDER

FOLDER holds the job and the examples as flowbid partitioned them, ready to be mapped into memory.
"""

import functools
import itertools
import json
import multiprocessing
import os
import random
import runpy
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

CORES = len(os.sched_getaffinity(0))


def build(model: str) -> nn.Module:
    """Return a built-in model on stock layers at their fastest, or a user's class as written."""
    if model == "mlp":
        return nn.Sequential(
            nn.Flatten(),
            nn.Linear(784, 200),
            nn.ReLU(inplace=True),
            nn.Linear(200, 200),
            nn.ReLU(inplace=True),
            nn.Linear(200, 10),
        )
    if model == "cnn":
        cnn = nn.Sequential(
            nn.Conv2d(1, 10, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(10, 20, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(320, 50),
            nn.ReLU(inplace=True),
            nn.Linear(50, 10),
        )
        return cnn.to(memory_format=torch.channels_last)
    file, _, name = model.rpartition(":")
    built: nn.Module = runpy.run_path(file)[name]()
    return built


class Work:
    def __init__(self, folder: str) -> None:
        self.job = json.loads(Path(folder, "job.json").read_text())
        self.shards, self.validation, self.test = (
            [torch.from_numpy(np.load(Path(folder, f"{name}-{x}.npy"), "c")) for x in "xy"]
            for name in ("shards", "validation", "test")
        )
        torch.manual_seed(0)
        self.model = build(self.job["model"])
        convolutional = any(isinstance(layer, nn.Conv2d) for layer in self.model.modules())
        self.scoring_batch = 125 if convolutional else 500
        self.parameters: list[Tensor] = list(self.model.parameters())

    def weights(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self.parameters])

    @torch.no_grad()
    def load(self, weights: Tensor) -> None:
        parts = torch.split(weights, [parameter.numel() for parameter in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))

    def train(self, owner: int) -> float:
        """Train the model, and return its quality. torch.optim.SGD would import for a second."""
        inputs, labels = (part[owner] for part in self.shards)
        self.model.train()
        for _ in range(self.job["epochs"]):
            for batch in torch.split(torch.randperm(len(labels)), self.job["batch_size"]):
                scores = self.model(inputs.index_select(0, batch))
                loss = nn.functional.cross_entropy(scores, labels.index_select(0, batch))
                steps = torch.autograd.grad(loss, self.parameters)
                with torch.no_grad():
                    torch._foreach_sub_(self.parameters, steps, alpha=self.job["learning_rate"])
        return self.hits(*self.validation) / len(self.validation[1])

    @torch.inference_mode()
    def hits(self, inputs: Tensor, labels: Tensor) -> int:
        self.model.eval()
        batches = torch.split(inputs, self.scoring_batch)
        guesses = [self.model(batch).argmax(1) for batch in batches]
        return int((torch.cat(guesses) == labels).sum())


@functools.cache
def work_in(folder: str) -> Work:
    """Return this process's one model and view of the data."""
    return Work(folder)


def report(folder: str, ends: list[float], accuracy: float) -> None:
    """Save the median round, given the time at which the first began and each ended."""
    round = statistics.median(end - start for start, end in itertools.pairwise(ends))
    Path(folder, "result.json").write_text(json.dumps([round, accuracy]))


def main(folder: str) -> None:
    """A process for each core, on one thread, is faster than torch's threads or Python's."""
    torch.set_num_threads(1)
    work = work_in(folder)
    job = work.job
    weights = work.weights()
    processes = multiprocessing.get_context("fork")
    totals = torch.empty(CORES, len(weights)).share_memory_()  # type: ignore[no-untyped-call]
    hits = processes.Array("i", CORES)
    barrier = processes.Barrier(CORES)

    def run_rounds(core: int, weights: Tensor) -> list[float]:
        ends = [time.perf_counter()]
        for round in range(job["rounds"]):
            winners = random.Random(round).sample(range(job["owners"]), job["winners"])
            totals[core] = 0
            for owner in winners[core::CORES]:
                work.load(weights)
                work.train(owner)
                totals[core] += work.weights()
            barrier.wait()
            weights = totals.sum(0) / len(winners)
            work.load(weights)
            hits[core] = work.hits(*(part.tensor_split(CORES)[core] for part in work.test))
            barrier.wait()
            ends.append(time.perf_counter())
        return ends

    for core in range(1, CORES):
        processes.Process(target=run_rounds, args=(core, weights), daemon=True).start()
    ends = run_rounds(0, weights)
    report(folder, ends, sum(hits[:]) / len(work.test[1]))


if __name__ == "__main__":
    main(sys.argv[1])
