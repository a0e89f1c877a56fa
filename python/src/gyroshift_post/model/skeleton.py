"""Builds skeleton.cpp against SimGrid, and has it play a script on a machine."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from ..errors import PostError
from .case import Case
from .exchange import PHASES
from .machine import Machine
from .network import partners_of
from .script import Action, Kind
from .topology import NO_LINK

SOURCE = Path(__file__).with_name("skeleton.cpp")
MISSING = (
    "the simulation needs SimGrid, pkg-config and a C++ compiler; on Debian or Ubuntu install libsimgrid-dev, "
    "pkg-config and g++. `model predict` works without them"
)
# Plain max-min sharing of the links, without the corrections that SimGrid makes for TCP.
SETTINGS = ("network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0", "contexts/stack-size:128")


@dataclass(frozen=True)
class Ranks:
    """How unequal they are, and which share their cores."""

    loads: Sequence[float]  # a factor on each one's work
    noise: float
    seed: int
    pools: Sequence[int] = ()  # the pool of each; none if each has cores of its own
    workers: int = 1  # of a pool


def play(actions: Sequence[Action], case: Case, machine: Machine, ranks: Ranks) -> dict[str, list[float]]:
    """Each phase's seconds of computation, communication and waiting, and its bytes, as sums over the ranks."""
    command = [str(_program()), "--log=root.thres:warning", *(f"--cfg={setting}" for setting in SETTINGS)]
    lines = (" ".join(map(str, row)) for row in _input(actions, case, machine, ranks))
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise PostError(f"the simulation ended with status {done.returncode}: {done.stderr[-500:]}")
    return {PHASES[int(phase)]: list(map(float, sums)) for phase, *sums in map(str.split, done.stdout.splitlines())}


def _program() -> Path:
    """It is kept in the user's cache, under a hash of its source and of SimGrid's version."""
    try:
        version, flags = (
            subprocess.run(["pkg-config", *what, "simgrid"], capture_output=True, text=True, check=True).stdout
            for what in (["--modversion"], ["--cflags", "--libs"])
        )
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gyroshift"
        program = (
            cache / f"skeleton-{hashlib.sha256(SOURCE.read_bytes() + (version + flags).encode()).hexdigest()[:16]}"
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise PostError(MISSING) from error
    if not program.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            _compile(Path(folder, "skeleton"), shlex.split(flags)).replace(program)
    return program


def _compile(program: Path, flags: list[str]) -> Path:
    command = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++17", "-O2", str(SOURCE), "-o", str(program)]
    try:
        subprocess.run([*command, *flags], capture_output=True, text=True, errors="replace", check=True)
    except FileNotFoundError as error:
        raise PostError(MISSING) from error
    except subprocess.CalledProcessError as error:
        raise PostError(f"the skeleton, written for SimGrid 3.32, does not compile: {error.stderr[:500]}") from error
    return program


def _input(actions: Sequence[Action], case: Case, machine: Machine, ranks: Ranks) -> Iterator[Sequence[object]]:
    links = (machine.within, machine.across)
    yield [*(link.latency if link else 0 for link in links), *(int(bool(link and link.emulated)) for link in links)]
    yield ranks.noise, ranks.seed
    yield from _platform(actions, case, machine)
    pools = max(ranks.pools, default=-1) + 1
    yield [pools, *[ranks.workers] * pools, case.ranks]
    yield from zip(case.nodes.tolist(), ranks.pools or [0] * case.ranks, ranks.loads, strict=True)
    yield [len(actions)]
    for action in actions:
        yield int(action.kind), PHASES.index(action.phase), *astuple(action)[2:]


def _platform(actions: Sequence[Action], case: Case, machine: Machine) -> Iterator[Sequence[object]]:
    """The nodes; the links, of which each node's ways out and in come first; and the routes between nodes that talk."""
    nodes = int(case.nodes[-1]) + 1
    ways = {(one.size, one.stride, one.offset) for one in actions if one.kind in (Kind.SEND, Kind.PUT) and one.flow}
    pairs = np.unique([case.nodes * nodes + case.nodes[partners_of(case.ranks, *way)] for way in ways | {(1, 1, 0)}])
    sources, targets = np.divmod(pairs[pairs // nodes != pairs % nodes], nodes)
    rates, hops = [], np.vstack([2 * sources, 2 * targets + 1])
    if len(sources):
        rates = [machine.method("across", "mpi-send").bandwidth] * 2 * nodes
    if len(sources) and machine.topology:
        between = machine.topology.routes(sources, targets)
        hops = np.vstack([hops, np.where(between == NO_LINK, NO_LINK, between + 2 * nodes)])
        rates += machine.topology.link_rates.tolist()
    yield [nodes, len(rates), *rates, len(sources)]
    for source, target, route in zip(sources.tolist(), targets.tolist(), hops.T.tolist(), strict=True):
        taken = [link for link in route if link != NO_LINK]
        yield [source, target, len(taken), *taken]
