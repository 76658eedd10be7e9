"""Fine-tune distilgpt2 with LoRA, in the simulator. It needs the extra `lora`.

python examples/fine_tune.py
"""

from pathlib import Path
from pydoc_data.topics import topics

import flowbid

BASE = "distilbert/distilgpt2"

pages = Path("pages")  # each owner has the start of one page of Python's manual
pages.mkdir(exist_ok=True)
for name in "assignment", "import", "try":
    (pages / f"{name}.txt").write_text(" ".join(topics[name].split()[:150]), "utf-8")

run = flowbid.run(
    {
        "data": {"dataset": {"use": "text", "length": 32}, "path": pages, "validation": 2},
        "training": {"task": "language-model", "model": {"use": "lora", "base": BASE}},
        "market": {"mechanism": "everyone", "reject_below_sigma": None},
    },
    {"training.trainer": "adam", "training.rounds": 2, "training.epochs": 1},
    simulate=True,
)
print(run.rounds[["round", "perplexity", "predicted_link_bytes"]])
print("The import" + run.predict("The import")[0])
print("peft loads the adapter from", run.folder / "c1")
