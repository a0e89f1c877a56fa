"""What the program says that a step does on a layout: the `plan` of `check --json`, or of a run's summary.json."""

import json
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast, get_args

from ..deck import deck_text, override, parse_deck, with_defaults
from ..errors import PostError
from ..fields import Fields, flag, group, groups, not_negative, positive, real, text, whole
from ..files import read_json, reading
from .exchange import PHASES, Collective, Exchange, Group, Kind, Messages

Deck = Mapping[str, Any]

# The plan does not depend on these, so it is asked for with values that suit every build and layout.
BESIDE_THE_PLAN = {"shifter": "mpi-ss", "mstep": 1, "imbalance_rank": 0}
OWN_KEYS = ("shifter_algorithms", "source", "shift_batch", "shift_sync", "jitter_seconds", "imbalance_seconds")


@dataclass(frozen=True)
class Species:
    """With adiabatic electrons, theirs are all zero."""

    electrons: bool
    count: int = 0  # of its markers on all ranks
    steps: int = 0  # of its midpoint rule, in a time step; each has two pushes and two shifts
    deposits: int = 0  # likewise
    sort_every: int = 0
    toroidal: tuple[float, ...] = ()  # the shares that a push takes 1, 2, ... ranks far, half of them each way
    radial: tuple[float, ...] = ()

    def phase(self, name: str) -> str:
        """Its own push, shift or charge. The model counts the impurities' with the main ions'."""
        return f"{name}_electrons" if self.electrons else name


@dataclass(frozen=True)
class Plan:
    ranks: int
    planes: int
    plane_nodes: int
    ring_nodes: int  # of the longest ring
    own_nodes: int  # of the largest patch, on a plane
    held_nodes: int  # with its ghosts
    kicks: int
    dt: float
    stiffness: float
    heat_bath: bool
    steered: bool
    species: tuple[Species, ...]
    exchanges: tuple[tuple[int, Exchange], ...]  # each takes place its `times` in every so many steps


@dataclass(frozen=True, eq=False)
class Source:
    """Where a deck came from, so that the program can be asked about it again with other keys."""

    path: Path
    overrides: tuple[str, ...]
    program: str
    keys: Deck
    stored: Plan | None


def read_deck(path: Path, overrides: Sequence[str] = (), program: str = "gyroshift") -> Deck:
    """A run's input.nml is read as it is, if its summary has that deck and a plan. All else goes through `check`."""
    if path.is_dir():
        path /= "input.nml"
    resolved, stored, beside = deck_text(path), None, path.with_name("summary.json")
    if path.name == "input.nml" and not overrides and beside.exists():
        summary = read_json(beside, "summary")
        with reading(beside):
            if "plan" in summary and summary.get("input") == resolved:
                stored = _plan_in(group(summary, "plan"))
    if not stored:
        for word in overrides:
            if "=" not in word:
                raise PostError(f"'{word}' is no override; write key=value")
        resolved = _check(program, path, *overrides)
    with reading(path):
        keys = with_defaults(parse_deck(resolved.partition("\n/\n")[0]))
    source = Source(path.absolute(), tuple(overrides), program, keys, stored)
    return keys | {"source": source, "shifter_algorithms": _added_shifters(program)}


def plan_of(deck: Deck, ranks: int) -> Plan:
    """The deck may have been changed since it was read."""
    source: Source = deck["source"]
    changed = {key: value for key, value in deck.items() if value != source.keys.get(key)}
    changed = {key: value for key, value in changed.items() if key not in (*OWN_KEYS, *BESIDE_THE_PLAN)}
    if source.stored and source.stored.ranks == ranks and not changed:
        return source.stored
    overrides = (override(key, value) for key, value in (changed | BESIDE_THE_PLAN).items())
    return _asked_plan(source, *overrides, "--ranks", str(ranks))


@cache
def _asked_plan(source: Source, *arguments: str) -> Plan:
    answer = _check(source.program, source.path, *source.overrides, *arguments, "--json")
    with reading(Path(f"the answer of '{source.program} check --json', which must be of this version,")):
        return _plan_in(json.loads(answer)["plan"])


def _check(program: str, path: Path, *arguments: str) -> str:
    if not shutil.which(program):
        raise PostError(f"reading {path} takes the program, and '{program}' is not found; name it with --program")
    command = [program, "check", str(path.absolute()), *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode or not done.stdout:
        reason = "; ".join(line.removeprefix("gyroshift: error: ") for line in done.stderr.splitlines())
        raise PostError(reason or f"'{program} check' printed nothing, and ended with status {done.returncode}")
    return done.stdout


@cache
def _added_shifters(program: str) -> dict[str, str]:
    """Those that the program models as another."""
    if not shutil.which(program):
        return {}
    done = subprocess.run([program, "shifters"], stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    return dict(re.findall(r"^(\S+) .* \(modelled as (\S+)\)$", done.stdout, re.MULTILINE))


def _plan_in(plan: Fields) -> Plan:
    ranks, planes, nodes, ring, own, held = (
        whole(plan, key) for key in ("ranks", "planes", "plane_nodes", "ring_nodes", "own_nodes", "held_nodes")
    )
    species = tuple(
        Species(
            text(one, "name") == "electrons",
            whole(one, "markers", most=2**53),
            whole(one, "steps"),
            whole(one, "deposits"),
            sort_every=whole(one, "sort_every", least=0),
            toroidal=_numbers(one, "toroidal", 0, 1),
            radial=_numbers(one, "radial", 0, 1),
        )
        for one in groups(plan, "species")
    )
    exchanges = tuple((whole(one, "every"), _exchange(one)) for one in plan["exchanges"])
    rest = (whole(plan, "kicks", least=0), positive(plan, "dt"), positive(plan, "stiffness"), flag(plan, "heat_bath"))
    return Plan(ranks, planes, nodes, ring, own, held, *rest, flag(plan, "steered"), species, exchanges)


def _exchange(one: Fields) -> Exchange:
    one = {**one, **{key: text(one, key).partition("_impurity")[0] for key in ("phase", "slot")}}
    phase, times, slot = _one_of(one, "phase", PHASES), whole(one, "times"), (text(one, "slot"),)
    ranks = cast(Group, _one_of(one, "group", get_args(Group)))
    given = {"share": 1, "latencies": 1, "cover": 0, **one}
    if "kind" in one:
        kind, share = cast(Kind, _one_of(one, "kind", get_args(Kind))), positive(given, "share")
        return Collective(phase, times, kind, ranks, not_negative(one, "bytes"), share=share, when=slot)
    bytes_to = dict(zip(map(int, _numbers(one, "hops", -(2**20), 2**20)), _numbers(one, "bytes", 0, 1e30), strict=True))
    if not bytes_to:
        raise ValueError("hops is empty")
    count, latencies, cover = (not_negative(given, key) for key in ("count", "latencies", "cover"))
    return Messages(phase, times, text(one, "method"), bytes_to, count, latencies, 0, {"node": cover}, ranks, when=slot)


def _numbers(fields: Fields, key: str, least: float, most: float) -> tuple[float, ...]:
    values = tuple(real({key: value}, key) for value in fields[key])
    if not all(least <= value <= most for value in values):
        raise ValueError(f"{key} must have numbers from {least:g} to {most:g}")
    return values


def _one_of(fields: Fields, key: str, names: Sequence[str]) -> str:
    if fields[key] not in names:
        raise ValueError(f"{key} must be one of {', '.join(names)}")
    return text(fields, key)
