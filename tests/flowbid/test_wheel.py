import os
import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT


@pytest.mark.mininet
def test_a_wheel_holds_all_that_a_run_needs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=ignored)
    options = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    for package in (marker.parent for marker in source.glob("*/py.typed")):
        files = (file.relative_to(source) for file in package.rglob("*.*"))
        assert [file for file in files if not (site / file).exists()] == []

    (tmp_path / "topology.py").write_text("raise ImportError('this is not flowbid')")
    done = subprocess.run(
        [site / "bin" / "flowbid", "run", "small", "--cli"],
        input="py __import__('sdn_app').__file__\ncontinue\n",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert str(site / "sdn_app") in done.stdout
    assert "Completed" in done.stdout
