"""A table in which each clinic is an owner. This script writes the table and its scenario.

python examples/clinics.py
flowbid run clinics.yaml --simulate
"""

from pathlib import Path

import numpy as np
import pandas as pd

SCENARIO = """\
data:
  dataset: {use: table, target: pressure, owner: clinic, drop: [patient]}
  path: clinics.csv
training: {task: regression, rounds: 5, learning_rate: 0.02}
"""
ROWS = 2000

rng = np.random.default_rng(0)
clinic = rng.choice(8, ROWS, p=np.arange(1, 9) / 36)  # the clinics differ in size and in age
age = rng.integers(20, 50, ROWS) + 5 * clinic
weight = rng.normal(75, 12, ROWS).round(1)
smokes = rng.choice(["never", "formerly", "daily"], ROWS)
pressure = 70 + 0.5 * age + 0.4 * weight + 9 * (smokes == "daily") + rng.normal(0, 4, ROWS)
table = {
    "patient": np.arange(ROWS),
    "clinic": [f"clinic {number + 1}" for number in clinic],
    "age": age,
    "weight": np.where(rng.random(ROWS) < 0.05, np.nan, weight),  # some cells are empty
    "smokes": smokes,
    "pressure": pressure.round(),
}
pd.DataFrame(table).to_csv("clinics.csv", index=False)
Path("clinics.yaml").write_text(SCENARIO)
