"""Telling one state of flowbid's own code from another, as a checkout changes within a version."""

import hashlib
from pathlib import Path

from flowbid_core import PACKAGES

_HOME = Path(__file__).parent.parent.parent
_DISPLAY_ONLY = "flowbid/report/", "flowbid/terminal/", "flowbid/experiments/compare/"


def _digest() -> str:
    digest = hashlib.sha256()
    files = (file for package in PACKAGES for file in (_HOME / package).rglob("*.py"))
    for name in sorted(file.relative_to(_HOME).as_posix() for file in files):
        if not name.startswith(_DISPLAY_ONLY):
            digest.update(name.encode() + (_HOME / name).read_bytes())
    return digest.hexdigest()


DIGEST = _digest()
"""Of all that can decide a result. It is taken now, as later edits are not what is running."""
