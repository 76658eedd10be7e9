"""Runs a Flower app in Flower's simulator, for flower_example.py, and prints its last accuracy.

python benchmarks/flower_simulation.py APP CLIENTS ROUNDS SEED

This makes the call that `flwr run` leads to, without first starting a SuperLink and installing the
app. Ray gets an actor for each core. The seed fixes the first model and the choice of clients.
"""

import os
import random
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from flwr.app import Context, RecordDict
from flwr.common.config import get_fused_config_from_dir, get_project_config
from flwr.serverapp.strategy import Strategy
from flwr.simulation.run_simulation import _run_simulation
from flwr.supercore.telemetry import EventType


def main(app: Path, clients: int, rounds: int, seed: int) -> None:
    parts = get_project_config(app)["tool"]["flwr"]["app"]["components"]
    config = get_fused_config_from_dir(app, {"num-server-rounds": rounds})
    start, results = Strategy.start, []

    def keep_result(*args: Any, **kwargs: Any) -> Any:
        results.append(start(*args, **kwargs))
        return results[-1]

    random.seed(seed)
    torch.manual_seed(seed)
    with patch.object(Strategy, "start", keep_result):
        _run_simulation(
            num_supernodes=clients,
            exit_event=EventType.PYTHON_API_RUN_SIMULATION_LEAVE,
            client_app_attr=parts["clientapp"],
            server_app_attr=parts["serverapp"],
            server_app_context=Context(0, 0, {}, RecordDict(), config),
            app_dir=str(app),
            is_app=True,
            backend_config={
                "client_resources": {"num_cpus": 1, "num_gpus": 0},
                "init_args": {"num_cpus": os.process_cpu_count(), "include_dashboard": False},
            },
        )
    print(results[0].evaluate_metrics_serverapp[rounds]["accuracy"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
