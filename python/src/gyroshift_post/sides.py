"""The sides of a comparison between machines or builds. Each is a timed run, a result of `compare`, or both."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import fields
from .benchmarks import Contest, open_benchmark
from .deck import deck_text, differing_keys, parse_deck, with_defaults
from .errors import PostError
from .files import Json, read_json, reading
from .summary import Timing, open_timing

FILES = ("summary.json", "compare.json")
LAYOUT = ("ranks", "threads", "ntoroidal")
# The keys in which runs of one problem may differ: how the work is shared out and done, and what is outside the loop.
FREE_KEYS = (
    *("nradial_dom", "npartdom", "shifter", "shift_batch", "shift_sync", "grid_transport", "overlap", "sort_every"),
    *("poisson_layout", "petsc_options", "imbalance_seconds", "imbalance_phase", "imbalance_rank", "imbalance_thread"),
    "jitter_seconds",
    *("benchmark", "irun", "msnap", "checkpoint_every", "walltime_limit", "io_hints", "trace", "trace_events"),
    *("stdout", "track_particles", "nptrack"),
)
# Each counts only if its switch is above 0.
SWITCHED = {"nhybrid": ("mecell", "etrap", "ncycle", "aelectron", "qelectron", "kappate"), "tauii": ("edensity0",)}


@dataclass(frozen=True)
class Result:
    """One file."""

    path: Path
    label: str
    status: str  # passed, invariants, failed, or "none" from a program that gave no verdict
    reason: str
    problem: dict[str, Any]  # what must agree
    settings: dict[str, str]  # what may differ: the build, the machine and the layout
    cautions: list[str]
    steps: int
    timing: Timing | None
    contest: Contest | None


def open_results(paths: Sequence[Path]) -> list[Result]:
    """Refuses unlike problems. A directory gives its summary.json and its compare.json."""
    files = [file for path in paths for file in _files_of(path)]
    for place, file in enumerate(files):
        if file in files[:place]:
            raise PostError(f"{file} is given twice")
    results = [_result(file, label) for file, label in zip(files, _labels(files), strict=True)]
    if max(sum(bool(one.timing) == timed for one in results) for timed in (True, False)) < 2:
        raise PostError("versus needs at least two runs, or two results of compare")
    for place, one in enumerate(results):
        for other in results[:place]:
            _check_alike(other, one)
    return results


def _files_of(path: Path) -> list[Path]:
    found = [path / name for name in FILES if (path / name).exists()] if path.is_dir() else [path]
    if not found:
        raise PostError(f"{path} holds neither {' nor '.join(FILES)}; a run writes the first when it ends")
    return [file.resolve() for file in found]


def _labels(files: Sequence[Path]) -> list[str]:
    """The part of each path that tells it from the others."""
    places = [file.parent if file.name in FILES else file for file in files]
    root = os.path.commonpath([place.parent for place in places])
    return [str(place.relative_to(root)) for place in places]


def _result(path: Path, label: str) -> Result:
    document = read_json(path, "summary", "compare")
    timing = open_timing(path) if document["content"] == "gyroshift summary" else None
    contest = None if timing else open_benchmark(path)
    with reading(path):
        deck = _deck(path, document)
        verdict = document.get("verification", {"status": "none", "reason": "this version did not verify its runs"})
        status, reason = fields.text(verdict, "status"), fields.text(verdict, "reason")
        problem = _problem(deck) | {key: fields.whole(document, key) for key in ("markers", "mgrid")}
        if not timing:
            problem.pop("mstep", None)
            problem["--steps"] = fields.whole(document, "steps")
        cautions = [*_cautions(document, deck)]
        settings = _settings(document, deck)
        steps = fields.whole(document, "steps")
    contest = contest if isinstance(contest, Contest) else None
    return Result(path, label, status, reason, problem, settings, cautions, steps, timing, contest)


def _deck(path: Path, document: Json) -> dict[str, Any]:
    """The first release kept a run's only in input.nml, and none for compare."""
    if "input" in document:
        return with_defaults(parse_deck(fields.text(document, "input")))
    beside = path.with_name("input.nml")
    return with_defaults(parse_deck(deck_text(beside))) if "phases" in document and beside.exists() else {}


def _problem(deck: dict[str, Any]) -> dict[str, Any]:
    if not deck:
        return {}
    idle = [key for switch, keys in SWITCHED.items() if deck[switch] <= 0 for key in keys]
    idle += ["tstep"] * ("dt" in deck)
    switches = {switch: max(deck[switch], 0) for switch in SWITCHED}
    return {"dt": "unset"} | {key: value for key, value in deck.items() if key not in (*FREE_KEYS, *idle)} | switches


def _settings(document: Json, deck: dict[str, Any]) -> dict[str, str]:
    origin = dict(fields.group(document, "provenance"))
    variables = {**origin.pop("mpi_settings", {}), **origin.pop("environment", {})}
    origin.pop("command", None)
    if len(hosts := origin.pop("hosts")) > 1 and len(set(origin.get("ranks_on_hosts", []))) == 1:
        del origin["ranks_on_hosts"]
    origin |= {"nodes": len(hosts), "hosts": ", ".join(hosts[:4]) + ", ..." * (len(hosts) > 4)}
    layout = {key: document[key] for key in LAYOUT} | {key: deck[key] for key in FREE_KEYS if key in deck}
    solver = {"solver": document["poisson"]["solver"]} if "poisson" in document else {}
    merged = {"precision": fields.precision(document), **layout, **solver, **origin, **variables}
    return {key: str(value) for key, value in merged.items()}


def _cautions(document: Json, deck: dict[str, Any]) -> Iterator[str]:
    if not deck:
        yield "its deck is not known, so only its sizes are compared"
    yield from (text for text in fields.texts(document, "cautions") if "oversubscribed" not in text)
    if not fields.flag(document, "completed"):
        yield "it is unfinished"
    if document.get("first_step"):
        yield f"its times are those of steps {document['first_step']} to {document['last_step']} alone"
    if document["provenance"].get("oversubscribed"):
        yield "ranks or threads shared cores"
    if document["provenance"].get("one_sided_emulated"):
        yield "its one-sided calls were an emulation"
    if deck.get("imbalance_seconds") or deck.get("jitter_seconds"):
        yield "it had injected imbalance"


def _check_alike(one: Result, other: Result) -> None:
    for key in differing_keys([one.problem, other.problem]):
        if key in one.problem and key in other.problem:
            raise PostError(
                f"{one.label} and {other.label} are unlike problems: "
                f"{key} is {one.problem[key]} in the first and {other.problem[key]} in the second"
            )
