"""What report.html adds to a run, in CPU time, and its size. Usage: report.py RUN_FOLDER"""

import importlib
import sys
import time
from pathlib import Path

from flowbid.storage import folder


def main(path: Path) -> None:
    for needed_anyway in "sandbox.requirements", "terminal.progress", "scenario_file":
        importlib.import_module(f"flowbid.{needed_anyway}")
    results = folder.read(path)
    began = time.process_time()
    from flowbid.report import files

    files.save(path, results)
    seconds, size = time.process_time() - began, (path / files.PAGE).stat().st_size
    print(f"{seconds:.2f} s, imports included, for {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
