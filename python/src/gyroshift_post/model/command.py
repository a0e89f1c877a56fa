"""The actions of `gyroshift-post model`."""

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path

from ..commands.shared import print_table, save_figure
from ..errors import PostError
from ..fields import precision
from ..files import FORMAT_VERSION, read_json, reading
from .calibrate import calibrate, read_measurement
from .case import Case
from .derived import derived_terms
from .machine import Machine, read_machine
from .plan import Deck, read_deck
from .predict import Prediction, as_calibrated, loop_seconds, predict
from .scale import Mark, draw_study, predict_study, shift_seconds, weakly_scaled
from .simulate import Conditions, simulate
from .traffic import phases_of, totals_of

CACHE_MIB_A_CORE = 4


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    action = actions.add_parser("calibrate", help="fit a machine's parameters to finished runs")
    action.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's output directory")
    _add_sources(action, "needed for runs of several ranks")
    action.add_argument("--cores", type=_count, help="of a node (default: the most that a run used)")
    action.add_argument("--cache", type=_count, metavar="MIB", help=f"of a node (default: {CACHE_MIB_A_CORE} a core)")
    action.add_argument("--out", type=Path, default=Path("machine.json"), metavar="FILE", help="default: machine.json")

    for name, purpose in (("predict", "the time of each phase of one run"), ("simulate", "the same, on SimGrid")):
        action = actions.add_parser(name, help=purpose)
        _add_case(action)
        action.add_argument("--ranks", type=_count, help="default: nradial_dom times npartdom, which makes one domain")
        action.add_argument("--json", action="store_true", help="print JSON in place of the table")
    spread = "the relative deviation of the time that work takes"
    action.add_argument("--imbalance", type=_share, default=0, help=f"{spread}, from rank to rank (default: 0)")
    action.add_argument("--noise", type=_share, help=f"{spread}, from time to time (default: from the machine's skew)")
    action.add_argument("--steps", type=_count, default=2, help="that are played, and stand for all (default: 2)")
    action.add_argument("--seed", type=_count, default=1, help="of the imbalance and the noise (default: 1)")

    action = actions.add_parser("scale", help="a weak-scaling study, in which npartdom and micell grow together")
    _add_case(action)
    action.add_argument("--ranks", type=_count, nargs="+", required=True, help="multiples of the number of domains")
    action.add_argument("--domains", type=_count, help="default: mzetamax")
    action.add_argument("--shifters", nargs="+", metavar="NAME", help="default: the deck's")
    words, meaning = ("RANKS", "SECONDS", "LABEL"), "a measured shift time, to be drawn beside the curves"
    action.add_argument("--mark", nargs=3, action="append", default=[], metavar=words, help=meaning)
    action.add_argument("--out", type=Path, default=Path("predicted-scaling.png"), metavar="FILE", help="the picture")


def main(arguments: Namespace) -> None:
    {"calibrate": _calibrate, "predict": _predict, "simulate": _predict, "scale": _scale}[arguments.action](arguments)


def _add_sources(parser: ArgumentParser, use: str) -> None:
    parser.add_argument("--program", default="gyroshift", help="the program that reads decks (default: gyroshift)")
    meaning = f"the output of `gyroshift bench rate`, {use}; once for pairs=within and once for pairs=across"
    parser.add_argument("--rate", type=Path, action="append", default=[], metavar="BENCH", help=meaning)


def _add_case(parser: ArgumentParser) -> None:
    parser.add_argument("deck", type=Path, metavar="DECK", help="a deck, or a run's output directory")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for `gyroshift run`")
    parser.add_argument("--machine", required=True, help="a machine's file, or the name hopper or lumi-c")
    _add_sources(parser, "in place of the machine's own link")
    parser.add_argument("--threads", type=_count, default=1, help="of a rank (default: 1)")
    meaning = "one number, or each node's with commas between (default: as many as the cores allow)"
    parser.add_argument("--ranks-per-node", type=_counts, default=(), metavar="N", help=meaning)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _counts(text: str) -> tuple[int, ...]:
    return tuple(map(_count, text.split(",")))


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 0.5:
            return float(text)
    raise ArgumentTypeError(f"'{text}' is no number from 0 to 0.5")


def _warn(message: str) -> None:
    print("gyroshift-post: warning:", message, file=sys.stderr)


def _calibrate(arguments: Namespace) -> None:
    runs = [read_measurement(path, arguments.program) for path in arguments.runs]
    cores = arguments.cores or max(run.case.ranks_per_node * run.case.threads for run in runs)
    cache_bytes = 2**20 * (arguments.cache or CACHE_MIB_A_CORE * cores)
    links = reduce(Machine.with_rate, arguments.rate, Machine(arguments.out.stem, cores, cache_bytes, {}))
    machine, ambiguous = calibrate(runs, links)
    rows = [_comparison(run.path.resolve().name, run.loop_seconds, predict(run.case, machine)) for run in runs]
    print(f"Calibration in {machine.precision} precision")
    print_table(("run", "measured s", "fitted s", "error"), rows)
    for run in runs:
        if run.oversubscribed:
            _warn(f"the ranks or threads of {run.path} shared cores, so its times are not the machine's")
    if ambiguous:
        _warn(f"these runs cannot separate the terms of {', '.join(ambiguous)}; vary grid, micell and layout")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    machine.save(arguments.out)
    print("wrote", arguments.out)


def _comparison(name: str, measured: float, prediction: Prediction) -> list[str]:
    fitted = loop_seconds(prediction)
    return [name, f"{measured:.4g}", f"{fitted:.4g}", f"{fitted / measured - 1:+.1%}"]


def _deck_and_machine(arguments: Namespace) -> tuple[Deck, Machine]:
    machine = reduce(Machine.with_rate, arguments.rate, read_machine(arguments.machine))
    deck = read_deck(arguments.deck, arguments.overrides, arguments.program)
    if (summary := arguments.deck / "summary.json").exists():
        _check_run(summary, machine)
    if deck["mstep"] < 1:
        raise PostError("mstep = 0 leaves no time loop to predict")
    if deck["petsc_options"]:
        _warn("the model takes any solver that petsc_options chooses for that of the calibration runs")
    return deck, machine


def _check_run(summary: Path, machine: Machine) -> None:
    """A finished run that is named in place of a deck has times, which the prediction will be set against."""
    with reading(summary):
        found = precision(read_json(summary, "summary"))
    try:
        machine.check_precision(found, f"the run {summary.parent}")
    except PostError as error:
        raise PostError(f"{error}, or name {summary.with_name('input.nml')} to use only the deck") from error


def _case(arguments: Namespace, deck: Deck, machine: Machine, ranks: int) -> Case:
    given = arguments.ranks_per_node
    fullest = min(max(given, default=machine.cores_per_node // arguments.threads or 1), ranks)
    uneven = given if len(given) > 1 else ()
    case = Case(deck, ranks, arguments.threads, fullest, precision=machine.precision, uneven_nodes=uneven)
    return as_calibrated(case, machine)


def _predict(arguments: Namespace) -> None:
    deck, machine = _deck_and_machine(arguments)
    case = _case(arguments, deck, machine, arguments.ranks or deck["nradial_dom"] * deck["npartdom"])
    prediction = predict(case, machine)
    method: dict[str, object] = {"method": "analytic"}
    loop = loop_seconds(prediction)
    if not 0 < loop < math.inf:
        raise PostError(f"the costs of the machine {machine.name} make a loop of {loop:g} s")
    if arguments.action == "simulate":
        conditions = Conditions(arguments.imbalance, arguments.noise, arguments.seed, min(arguments.steps, case.steps))
        prediction = simulate(case, machine, conditions)
        method = {"method": "simulation", "imbalance": conditions.imbalance, "noise": conditions.noise_on(machine)}
        method |= {"seed": conditions.seed, "simulated_steps": conditions.steps}
    (_print_json if arguments.json else _print_phases)(case, machine, prediction, method)


def _print_json(case: Case, machine: Machine, prediction: Prediction, method: dict[str, object]) -> None:
    loop, totals = loop_seconds(prediction), totals_of(case)
    document = {
        "content": "gyroshift prediction",
        "format_version": FORMAT_VERSION,
        "machine": machine.name,
        **method,
        "precision": case.precision,
        "preconditioner": case.preconditioner,
        "markers": case.ions.count,
        "electrons": case.electrons.count,
        "derived_costs": derived_terms(case, machine),
        "steps": case.steps,
        "ranks": case.ranks,
        "threads": case.threads,
        "ntoroidal": case.domains,
        "nradial_dom": case.patches,
        "npartdom": case.parts,
        "loop_seconds": loop,
        "marker_steps_per_second": case.ions.count * case.steps / loop,
        "phases": {name: {"seconds": t.seconds, **asdict(t), **asdict(totals[name])} for name, t in prediction.items()},
    }
    print(json.dumps(document, indent=2))


def _print_phases(case: Case, machine: Machine, prediction: Prediction, method: dict[str, object]) -> None:
    loop, totals = loop_seconds(prediction), totals_of(case)
    electrons = f"{case.electrons.count:,} electrons, " if case.hybrid_passes else ""
    size = f"{case.ions.count:,} markers, {electrons}{case.steps:,} steps"
    print(f"Prediction for {machine.name}: {size}, {case.deck['shifter']}")
    if method["method"] == "simulation":
        print(
            "simulated on SimGrid for {simulated_steps} steps; imbalance {imbalance:.1%}, noise {noise:.1%}".format_map(
                method
            )
        )
    patches = f" in {case.patches} patches" * (case.patches > 1)
    layout = f"ranks {case.ranks:,}, of which {case.domain_ranks} a domain{patches} and {case.ranks_per_node} a node"
    print(f"{layout}; threads {case.threads}; {case.precision} precision; Poisson with {case.preconditioner}\n")
    rows = []
    for name, times in prediction.items():
        megabytes = (totals[name].bytes + totals[name].collective_bytes) / (1e6 * case.ranks * case.steps)
        seconds = [f"{part:.3f}" for part in (times.computation, times.communication, times.waiting, times.seconds)]
        rows.append([name, *seconds, f"{times.seconds / loop:.1%}", f"{megabytes:.3f}"])
    print_table(("phase", "computing s", "messages s", "waiting s", "total s", "of loop", "MB a rank-step"), rows)
    print(f"\nloop {loop:.4g} s; {case.ions.count * case.steps / (1e6 * loop):.4g} million marker-steps/s")
    _print_derived(case, machine)


def _print_derived(case: Case, machine: Machine) -> None:
    if terms := derived_terms(case, machine):
        print(f"{machine.name} has no costs for {', '.join(terms)}; they are derived from the ions' and are rough")


def _scale(arguments: Namespace) -> None:
    marks = [_mark(*words) for words in arguments.mark]
    deck, machine = _deck_and_machine(arguments)
    domains = arguments.domains or deck["mzetamax"]
    counts = sorted(set(arguments.ranks))
    cases = [_case(arguments, weakly_scaled(deck, domains, ranks), machine, ranks) for ranks in counts]
    shifters = arguments.shifters or [deck["shifter"]]
    study = predict_study(cases, shifters, machine)
    other = None
    if machine.topology and machine.topology.placement == "compact":
        scattered = replace(machine.topology, placement="scattered")
        other = predict_study(cases, shifters, replace(machine, topology=scattered))
    size = f"{cases[0].steps} steps of {cases[0].markers:,.0f} markers a rank"
    solvers = " or ".join(dict.fromkeys(case.preconditioner for case in cases))
    print(f"Predicted seconds on {machine.name} for {size}; {machine.precision} precision; Poisson with {solvers}")
    phases = phases_of(cases[0])
    rows = [
        [shifter, f"{ranks:,}", *(f"{one[phase].seconds:.2f}" for phase in phases), f"{loop_seconds(one):.2f}"]
        + ([f"{shift_seconds(other[shifter][i]):.2f}", f"{loop_seconds(other[shifter][i]):.2f}"] if other else [])
        for shifter, curve in study.items()
        for i, (ranks, one) in enumerate(zip(counts, curve, strict=True))
    ]
    print_table(("shifter", "ranks", *phases, "loop", *(("scattered: shift", "loop") if other else ())), rows)
    if len(counts) > 1:
        first, *_, last = study[shifters[0]]
        phase = max(phases, key=lambda phase: last[phase].seconds - first[phase].seconds)
        print(
            f"With {shifters[0]}, {phase} grows most: from {first[phase].seconds:.3g} s to {last[phase].seconds:.3g} s"
        )
    _print_derived(cases[-1], machine)
    save_figure(draw_study(cases, machine.name, study, other, marks), arguments.out)


def _mark(ranks: str, seconds: str, label: str) -> Mark:
    try:
        mark = Mark(int(ranks), float(seconds), label)
    except ValueError as error:
        raise PostError(f"--mark takes a rank count, seconds and a label, not '{ranks} {seconds}'") from error
    if mark.ranks < 1 or not 0 < mark.seconds < math.inf:
        raise PostError(f"--mark takes a positive rank count and positive seconds, not '{ranks} {seconds}'")
    return mark
