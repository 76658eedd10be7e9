"""Fine-tunes a model with LoRA among a text's eight largest speakers, and prints what that costs.

python benchmarks/lora.py TEXT [--base NAME] [--set KEY=VALUE]...

Memory is the most that the launcher and all its descendants held together, as PSS. The last lines
score the base and the saved adapter on the held-out text, with transformers and peft alone.
"""

import argparse
import contextlib
import json
import math
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import psutil
from startup import bytes_held
from timing import FLOWBID, print_table, scratch_folder, sets

from flowbid.scenario import loader, model

SETTINGS = (
    "data={dataset: {use: text, length: 32, test_share: 0.005}, owners: 8, samples: 8}",
    "data.validation=2",
    "training={task: language-model, model: lora, rounds: 2, epochs: 1, batch_size: 2}",
    "training.trainer=adam",
    "training.learning_rate=0.003",
    "market={mechanism: everyone, reject_below_sigma: null}",
)
CASES = {
    "Mininet, star, 32 bits": [],
    "Mininet, tree, 8 bits": sets("network.overlay=tree", "training.bits=8"),
    "Simulator, star, 32 bits": ["--simulate"],
}


def most_bytes_held(words: list[str], out: Path) -> int:
    most = 0
    command = [str(FLOWBID), "run", "demo", *words, "--out", str(out), "--no-report"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        launcher = psutil.Process(run.pid)
        while run.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                most = max(most, bytes_held(launcher))
            time.sleep(0.25)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, command)
    return most


def rows(words: list[str], folder: Path) -> Iterator[list[str]]:
    yield ["Run", "Memory, GB", "Link MB", "predicted", "Loss", "Perplexity", "Model"]
    for number, (case, changes) in enumerate(CASES.items()):
        memory = most_bytes_held([*words, *changes], folder / str(number))
        summary = json.loads((folder / str(number) / "summary.json").read_text())
        links, result = summary["overlay"], summary["consumers"]["c1"]
        yield [
            case,
            f"{memory / 1e9:.2f}",
            f"{links['link_bytes'] / 1e6:.2f}" if links["measured"] else "",
            f"{links['predicted_link_bytes'] / 1e6:.2f}",
            f"{result['metrics']['loss']:.4f}",
            f"{result['metrics']['perplexity']:.2f}",
            f"`{result['model_sha256'][:6]}`",
        ]


def perplexity(language_model: Any, inputs: Any, labels: Any) -> float:
    """Held-out windows have no padding, so each counts the same."""
    import torch

    with torch.no_grad():
        losses = [
            torch.nn.functional.cross_entropy(language_model(x[None]).logits[0], y)
            for x, y in zip(torch.tensor(inputs).long(), torch.tensor(labels).long(), strict=True)
        ]
    return math.exp(sum(losses) / len(losses))


def check_with_peft(base: str, folder: Path) -> None:
    """Torch comes only now, as the runs' PSS would be less if this process shared its code."""
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    experiment = model.resolve(loader.load(str(folder / "scenario.yaml")))
    test = experiment.scenario.data.load().test
    pretrained = AutoModelForCausalLM.from_pretrained(base, dtype="float32")
    before = perplexity(pretrained, test.inputs, test.labels)
    adapted = PeftModel.from_pretrained(pretrained, folder / "c1")
    after = perplexity(adapted, test.inputs, test.labels)
    print(f"On {test.labels.size:,} held-out tokens: perplexity {before:.2f}, then {after:.2f}")

    network = experiment.network
    graph = nx.Graph({node: list(near) for node, near in network.neighbours.items()})
    hops = sum(nx.shortest_path_length(graph, "c1", owner) for owner in network.owners)
    size = sum(p.nbytes for name, p in adapted.named_parameters() if "lora_" in name)
    rounds = experiment.scenario.training.rounds
    total = 2 * size * hops * rounds
    print(f"{size:,} bytes, both ways over {hops} links in {rounds} rounds: {total / 1e6:.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("--base", default="distilbert/distilgpt2")
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    named = f"data.path={arguments.text}", f"training.model.base={arguments.base}"
    with scratch_folder() as folder:
        print_table(rows(sets(*SETTINGS, *named, *arguments.set), folder))
        check_with_peft(arguments.base, folder / "0")


if __name__ == "__main__":
    main()
