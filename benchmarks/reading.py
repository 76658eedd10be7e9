"""Time the readers of topologies, logs and populations, at a usual size and at ten times it.

python benchmarks/reading.py
"""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from bidding.forward.log import read_history
from fl_nodes.datasets.table import TableFile
from fl_nodes.population.groups_csv import read_groups
from topology import catalog

RNG = random.Random(0)


def write_graph(path: Path, switches: int) -> None:
    graph = nx.connected_watts_strogatz_graph(switches, 4, 0.2, seed=0)
    for values in graph.nodes.values():
        values.update(Latitude=RNG.uniform(-60, 60), Longitude=RNG.uniform(-170, 170))
    nx.set_edge_attributes(graph, dict.fromkeys(graph.edges, 1e9), "LinkSpeedRaw")
    (nx.write_gml if path.suffix == ".gml" else nx.write_graphml)(graph, path)


def write_log(path: Path, rows: int) -> None:
    with path.open("w") as file:
        file.write("utility,price,bid,owner,samples\n")
        for row in range(rows):
            outcome = f"{RNG.random():.6f},{row % 97}" if RNG.random() < 0.6 else ","
            file.write(f"{outcome},100,o{row % 5000},{row % 900}\n")


def write_population(path: Path, rows: int) -> None:
    lines = (f"device {row},{row % 900 + 1},{RNG.random():.3f},5%\n" for row in range(rows))
    path.write_text("name,samples,cost,noise\n" + "".join(lines))


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 16)).round(4)).add_prefix("x")
    table["x0"] = table["x0"].where(table["x0"] < 2)
    table["site"] = [f"site {row % 500}" for row in range(rows)]
    table["name"] = [f"patient {row}" for row in range(rows)]
    table["city"] = rng.choice(["Oslo", "Lima", "Pune"], rows)
    table["score"] = rng.normal(size=rows).round(2)
    if path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False)


CASES: list[tuple[str, int, Callable[[Path, int], None], Callable[[Path], object]]] = [
    ("switches.gml", 750, write_graph, lambda path: catalog.load(str(path))),
    ("switches.graphml", 750, write_graph, lambda path: catalog.load(str(path))),
    ("log.csv", 150_000, write_log, read_history),
    ("owners.csv", 1_000, write_population, read_groups),
    ("table.csv", 100_000, write_table, TableFile(("score",), "site").load),
    ("table.parquet", 100_000, write_table, TableFile(("score",), "site").load),
]


def main() -> None:
    print("| File | Size | CPU seconds |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, usual, write, read in CASES:
            for size in usual, 10 * usual:
                write(path := Path(folder, name), size)
                began = time.process_time()
                read(path)
                print(f"| {name} | {size:,} | {time.process_time() - began:.2f} |")


if __name__ == "__main__":
    main()
