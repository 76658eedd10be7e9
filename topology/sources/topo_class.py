"""Graphs from a user's Mininet `Topo` class, which is plain data and needs no root.

Its hosts become places: a host that is put at one takes its switch, its link and its CPU limit.
"""

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Mapping
from typing import Any

from flowbid_core import randomness
from flowbid_core.errors import InputError, blamed_on, suggest
from flowbid_core.plugins import PluginSpec, Slot, signature_of
from flowbid_core.settings import Section, Several, validate
from topology.graph import Graph, GraphBuilder, Node, Place
from topology.link_settings import Changes, Layer

_KEY = "network.topology"

# Options of TCLink and CPULimitedHost that would change a result, and have no counterpart here.
_UNSUPPORTED = "max_queue_size", "latency_ms", "enable_ecn", "enable_red", "speedup", "cores"
_CLASSES_WITH_CONDITIONS = "Link", "TCLink", "TCULink", "OVSLink", "TCIntf", "CPULimitedHost"


class _ReaderOptions(Section):
    ignore: Several[str] = ()


class _TopoSlot(Slot[Any]):
    def create(self, spec: PluginSpec, seed: int = 0) -> Any:
        """A Topo passes its parameters on to `build`, so its own signature does not list them."""
        given = dict(spec)
        use = given.pop("use")
        with blamed_on(self.key, f"load {use}"), contextlib.redirect_stdout(sys.stderr):
            cls = self._find(use)
            _check_parameters(cls, given)
            with randomness.seeded(seed):
                return cls(**given)


_TOPO = _TopoSlot(_KEY, ("switches", "hosts", "links", "nodeInfo"), {})


def read(use: str, parameters: Mapping[str, Any]) -> Graph:
    given = dict(parameters)
    ignored = validate(_ReaderOptions, {"ignore": given.pop("ignore", [])}, _KEY).ignore
    topo = _TOPO.create({"use": use} | given)
    name = type(topo).__name__
    builder = GraphBuilder(name, {switch: Node(str(switch)) for switch in topo.switches()})
    hosts = dict.fromkeys(topo.hosts())
    places: dict[str, Place] = {}
    for a, b, options in topo.links(withInfo=True):
        where = f"{name}, link {a}-{b}"
        options = _with_bound_options(options, "cls", ignored, where)
        there, back = (_end_conditions(options, end, ignored, where) for end in "12")
        if b in hosts:
            a, b = b, a
            there, back = back, there
        if a in builder.names and b in builder.names:
            builder.link(a, b, (there, back))
        elif a in hosts and b in builder.names and a not in places:
            host = f"{name}, host {a}"
            info = _with_bound_options(topo.nodeInfo(a), "cls", ignored, host)
            cpu = _cores(_applicable(info, ignored, host), name)
            places[a] = Place(builder.names[b], up=there, down=back, cpu=cpu)
        else:
            raise InputError(f"{where}: a link joins two switches, or a host to its one switch")
    if unlinked := [host for host in hosts if host not in places]:
        raise InputError(f"{name}: host {unlinked[0]} has no link")
    return builder.finish(edge={str(host): places[host] for host in hosts})


def _check_parameters(cls: type, given: Mapping[str, Any]) -> None:
    """Refuse what no method takes by name, since `**opts` would accept a misspelling."""
    methods = (vars(base).get(name) for base in cls.__mro__ for name in ("__init__", "build"))
    taken = [
        parameter.name
        for method in filter(inspect.isfunction, methods)
        for parameter in list(signature_of(method).parameters.values())[1:]
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    ]
    for key in given:
        if key not in (*taken, "hopts", "sopts", "lopts"):
            raise InputError(f"{_KEY}.{key}: unknown key; {suggest(str(key), taken)}")


def _end_conditions(
    options: Mapping[str, Any], end: str, ignored: tuple[str, ...], where: str
) -> Layer:
    """Return the conditions of what leaves by end 1 or 2 of a link."""
    given = {**(options.get(f"params{end}") or {}), **options}
    interface = f"cls{end}" if options.get(f"cls{end}") else "intf"
    bound = _with_bound_options(given, interface, ignored, where)
    return _layer(_applicable(bound, ignored, where), where)


def _with_bound_options(
    options: Mapping[str, Any], key: str, ignored: tuple[str, ...], where: str
) -> Mapping[str, Any]:
    """Add the options that are bound into the class under `key`, which flowbid never calls."""
    made = options.get(key)
    if made is None or key in ignored:
        return options
    if isinstance(made, functools.partial):
        return _with_bound_options(
            {**made.keywords, **options, key: made.func}, key, ignored, where
        )
    if inspect.isfunction(made) and made.__qualname__ == "custom.<locals>.customized":
        held = inspect.getclosurevars(made).nonlocals  # from mininet.util.custom
        return _with_bound_options(
            {**options, **held["params"], key: held["cls"]}, key, ignored, where
        )
    if not isinstance(made, type) or _may_set_conditions(made):
        raise InputError(
            f"{where}: flowbid cannot see what conditions its {key} sets; give them as options or "
            f"by functools.partial, or to go without, set {_KEY}.ignore to "
            f"[{', '.join([*ignored, key])}]"
        )
    return options


def _may_set_conditions(cls: type) -> bool:
    """Whether it adds code to one of Mininet's classes that take conditions."""
    stock = [base for base in cls.__mro__ if base.__qualname__ in _CLASSES_WITH_CONDITIONS]
    own = cls.__mro__[: cls.__mro__.index(stock[0])] if stock else ()
    return any(name in vars(base) for base in own for name in ("__init__", "config"))


def _applicable(options: Mapping[str, Any], ignored: tuple[str, ...], where: str) -> dict[str, Any]:
    kept = {
        key: value for key, value in options.items() if value is not None and key not in ignored
    }
    if refused := [key for key in _UNSUPPORTED if kept.get(key)]:
        raise InputError(
            f"{where}: flowbid cannot apply {refused[0]}; to go without, "
            f"set {_KEY}.ignore to [{', '.join([*ignored, *refused])}]"
        )
    return kept


def _layer(options: Mapping[str, Any], where: str) -> Layer:
    """Read TCLink's options: `bw` is in Mbit/s, `loss` in percent, and times are as for tc."""
    stated = {key: _as_duration(options[key]) for key in ("delay", "jitter") if key in options}
    if "bw" in options:
        stated["bandwidth"] = f"{options['bw']}Mbit"
    if "loss" in options:
        stated["loss"] = f"{options['loss']}%"
    try:
        return validate(Changes, stated).layer
    except InputError as error:
        raise InputError(f"{where}, {error}") from None


def _as_duration(time: object) -> str:
    """tc takes a bare number as microseconds."""
    text = str(time).strip()
    return f"{text}us" if text[-1:].isdigit() else text


def _cores(options: Mapping[str, Any], name: str) -> float | None:
    """Mininet's `cpu` is a share of the whole machine, or -1 for no limit."""
    share = options.get("cpu", -1)
    if not isinstance(share, int | float):
        raise InputError(f"{name}: a host's cpu is a share such as 0.5, not {share!r}")
    return max(0.01, share * (os.cpu_count() or 1)) if share > 0 else None
