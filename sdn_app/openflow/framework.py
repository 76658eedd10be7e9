"""The framework that loaded the application. Ryu and os-ken differ here in their names alone."""

import importlib
import importlib.metadata
import sys
from typing import Any

if "ryu" in sys.modules:
    _PACKAGE, _DISTRIBUTION, _BASE = "ryu", "ryu", "RyuApp"
else:
    _PACKAGE, _DISTRIBUTION, _BASE = "os_ken", "os-ken", "OSKenApp"


def _module(name: str) -> Any:
    return importlib.import_module(f"{_PACKAGE}.{name}")


NAME = f"{_DISTRIBUTION} {importlib.metadata.version(_DISTRIBUTION)}"
app_manager = _module("base.app_manager")
RyuApp: Any = getattr(app_manager, _BASE)
handler = _module("controller.handler")
ofp_event = _module("controller.ofp_event")
ofproto = _module("ofproto.ofproto_v1_3")
ofproto_parser = _module("ofproto.ofproto_parser")
parser = _module("ofproto.ofproto_v1_3_parser")
PROTOCOL = _module("ofproto.ofproto_protocol").ProtocolDesc(ofproto.OFP_VERSION)
"""Stands in for a switch when a message is built, since all speak the same version."""
