"""The application as a module, which any tool may import."""

import subprocess
import sys

import pytest

from sdn_app.openflow.launch import CHANNEL_VARIABLE, RYU_MANAGER

IMPORT = """
import os, sys
from {package}.base.app_manager import AppManager
from {package}.controller.controller import Datapath
from {package}.ofproto import ofproto_parser, ofproto_v1_3_parser

def snapshot():
    parsers = dict(ofproto_parser._MSG_PARSERS)
    return dict(vars(Datapath)), ofproto_parser.msg, parsers, os.listdir("/proc/self/fd")

before = snapshot()
application = AppManager().load_app("sdn_app.openflow.app")
import sdn_app.openflow.run_{package}
print(application.__name__, application.__base__.__name__, snapshot() == before)
"""


@pytest.mark.parametrize(
    ("package", "python", "base"),
    [("os_ken", sys.executable, "OSKenApp"), ("ryu", RYU_MANAGER.with_name("python"), "RyuApp")],
    ids=["os-ken", "Ryu"],
)
def test_importing_needs_no_launch_and_opens_and_patches_nothing(
    monkeypatch, package, python, base
):
    if package == "ryu" and not RYU_MANAGER.exists():
        pytest.skip("Ryu is not installed; run scripts/setup --ryu")
    monkeypatch.delenv(CHANNEL_VARIABLE, raising=False)
    program = IMPORT.format(package=package)
    done = subprocess.run([python, "-Pc", program], capture_output=True, text=True)
    assert done.stdout.split() == ["Flowbid", base, "True"], done.stderr
