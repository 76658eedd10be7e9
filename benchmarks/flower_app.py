"""The work of flower.py as FedAvg in Flower's simulation engine. Needs `flwr[simulation]`.

These are the fastest settings that were found: `start_simulation`, which does not poll for messages
as `run_simulation` does, and an actor for each core, on one thread.
"""

import threading
import time
from typing import Any

import torch
from flower_work import CORES, report, work_in
from flwr.client import NumPyClient
from flwr.common import ndarrays_to_parameters
from flwr.server import ServerConfig
from flwr.server.strategy import FedAvg
from flwr.simulation import start_simulation


class Owner(NumPyClient):  # type: ignore[misc]
    def __init__(self, folder: str, context: Any) -> None:
        self._work = work_in(folder)
        self._number = int(context.node_config["partition-id"])

    def fit(self, parameters: list[Any], config: object) -> tuple[list[Any], int, dict[str, float]]:
        torch.set_num_threads(1)
        self._work.load(torch.from_numpy(parameters[0]))
        quality = self._work.train(self._number)
        return [self._work.weights().numpy()], self._work.job["samples"], {"quality": quality}


def main(folder: str) -> None:
    work = work_in(folder)
    job = work.job
    ends: list[float] = []
    accuracies: list[float] = []

    def evaluate(round: int, parameters: list[Any], config: object) -> None:
        if round:  # Flower also offers the untrained model
            work.load(torch.from_numpy(parameters[0]))
            accuracies.append(work.hits(*work.test) / len(work.test[1]))
        ends.append(time.perf_counter())

    start_simulation(
        client_fn=lambda context: Owner(folder, context).to_client(),
        num_clients=job["owners"],
        config=ServerConfig(job["rounds"]),
        strategy=FedAvg(
            fraction_fit=0,
            min_fit_clients=job["winners"],
            min_available_clients=job["owners"],
            fraction_evaluate=0,
            evaluate_fn=evaluate,
            accept_failures=False,
            initial_parameters=ndarrays_to_parameters([work.weights().numpy()]),
        ),
        client_resources={"num_cpus": 1, "num_gpus": 0},
        ray_init_args={"num_cpus": CORES, "include_dashboard": False, "log_to_driver": False},
    )
    report(folder, ends, accuracies[-1])
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()  # Flower leaves one, which would hold up the exit for up to 10 s
