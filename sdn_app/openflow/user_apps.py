"""A user's own Ryu applications, which run beside flowbid's."""

import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path

from flowbid_core import randomness
from flowbid_core.errors import RunError, blame, describe
from flowbid_core.importing import import_file
from flowbid_core.transport import shell
from sdn_app.openflow import framework, launch

_FRAMEWORKS = {"ryu": "ryu", "os_ken": "os-ken"}


def load_all() -> list[str]:
    """Import `network.apps`, and return the names under which the framework finds them."""
    config, supervisor = launch.receive()
    # The global generators stay seeded, for the applications' constructors.
    with shell.reporting_failure(launch.PROCESS_NAME, supervisor), randomness.seeded(config.seed):
        return [_load(Path(path)) for path in config.apps]


def _load(path: Path) -> str:
    try:
        module = import_file(path)
    except Exception as error:
        package = (getattr(error, "name", None) or "").partition(".")[0]
        hint = f"; set network.controller={_FRAMEWORKS[package]}" if package in _FRAMEWORKS else ""
        raise RunError(f"network.apps: cannot load {path}: {describe(error)}{hint}") from error
    classes = inspect.getmembers(module, inspect.isclass)
    apps = [
        c for _, c in classes if issubclass(c, framework.RyuApp) and c.__module__ == module.__name__
    ]
    if len(apps) != 1:  # the framework would start the first, or none, silently
        raise RunError(
            f"network.apps: {path} must define one application for {framework.NAME} "
            f"(network.controller), not {len(apps)}"
        )
    logger = logging.getLogger(getattr(apps[0], "LOGGER_NAME", apps[0].__name__))
    logger.addHandler(logging.StreamHandler(sys.stdout))
    logger.setLevel(logging.INFO)
    return module.__name__


def on_crash(fail: Callable[[RunError], object]) -> None:
    """Call `fail` when any application's handler raises.

    Both frameworks catch the exception and only log it, so their log is the one place to see it.
    """

    def watch(record: logging.LogRecord) -> bool:
        match record.exc_info, record.args:
            case (_, BaseException() as error, _), (str(application), *_):
                fail(blame(f"the application {application}", error))
        return True

    framework.app_manager.LOG.addFilter(watch)
