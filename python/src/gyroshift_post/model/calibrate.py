"""Fits a machine's costs to the phase times of finished runs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import PostError
from ..fields import Fields, flag, group, not_negative, positive, precision, text, whole
from ..files import reading
from ..run import file_of_run
from ..series import Reals
from ..summary import read_summary
from .case import Case
from .machine import Costs, Machine
from .plan import read_deck
from .predict import communication_of
from .traffic import phases_of
from .work import TERMS, Work, work_of


@dataclass(frozen=True)
class Measurement:
    path: Path
    case: Case
    loop_seconds: float
    seconds: dict[str, float]  # of each phase, as means over the ranks
    waiting: dict[str, float]
    oversubscribed: bool = False


def read_measurement(path: Path, program: str = "gyroshift") -> Measurement:
    """From a run's directory, or its summary.json."""
    path = file_of_run(path, "summary.json", "name the directory of a run that has ended")
    summary = read_summary(path)
    deck = read_deck(path.with_name("input.nml"), program=program)
    with reading(path):
        provenance, phases = group(summary, "provenance"), group(summary, "phases")
        layout = (whole(summary, "ranks"), whole(summary, "threads"), whole(provenance, "ranks_per_node"))
        first_step, last_step = (whole(summary, key, least=0) for key in ("first_step", "last_step"))
        if last_step <= first_step:
            raise PostError(f"{path} is of a job without steps, which times nothing")
        assembled = not text(group(summary, "poisson"), "solver").endswith(" with chebyshev")
        nodes = tuple(whole({"ranks_on_hosts": one}, "ranks_on_hosts") for one in provenance.get("ranks_on_hosts", ()))
        if "shifter_algorithm" in summary:
            deck = {**deck, "shifter_algorithms": {deck["shifter"]: text(summary, "shifter_algorithm")}}
        case = Case({**deck, "mstep": last_step}, *layout, first_step, precision(summary), assembled, nodes)
        seconds, waiting = (
            {phase: _with_impurities(phases, phase, key) for phase in phases_of(case)} for key in ("mean", "waiting")
        )
        loop = positive(summary, "loop_seconds")
        if case.ions.count != summary["markers"]:
            raise PostError(
                f"{path} counts {summary['markers']} markers, but the input.nml beside it makes {case.ions.count}"
            )
        return Measurement(path.parent, case, loop, seconds, waiting, flag(provenance, "oversubscribed"))


def _with_impurities(phases: Fields, phase: str, key: str) -> float:
    names = [phase, *(name for name in phases if name.startswith(f"{phase}_impurity"))]
    return sum(not_negative(group(phases, name), key) for name in names)


def calibrate(runs: Sequence[Measurement], machine: Machine) -> tuple[Machine, list[str]]:
    """Gives a machine its costs, skew and precision, and names the phases whose terms the runs cannot separate."""
    examples = {run.case.precision: run.path for run in reversed(runs)}
    if len(examples) > 1:
        raise PostError(
            f"{examples['single']} is in single precision and {examples['double']} in double; "
            "calibrate a machine for each precision"
        )
    machine = replace(machine, precision=runs[0].case.precision)
    computation, lost = [], []
    for run in runs:
        if run.case.deck["imbalance_seconds"]:
            raise PostError(f"{run.path} has injected imbalance, which would be taken for the machine's own time")
        communication = communication_of(run.case, machine, {})
        # Puts and blocking sends are not timed as waiting, so communication may be more than the waiting.
        seconds = {
            phase: max(run.seconds[phase] - max(run.waiting[phase], communication[phase]), 0) for phase in run.seconds
        }
        if not seconds["push"]:
            raise PostError(f"{run.path} spent no more time in the push than its messages take at the given rates")
        # Where a domain's planes do not go evenly into its ranks, the mean understates the busiest.
        seconds["poisson"] *= run.case.planes_solved * run.case.domain_ranks / run.case.plan.planes
        computation.append(seconds)
        lost.append(run.loop_seconds - sum(seconds.values()) - sum(communication.values()))
    work = [work_of(run.case, machine.cache_bytes) for run in runs]
    # Long and short runs count alike. Weights from their own times would favour those that met a quiet machine, so
    # they only serve for a first fit, whose times give the final weights.
    first, _ = _fit(work, computation, 1 / np.array([run.loop_seconds for run in runs]))
    fitted = np.array([_total(counts, first) for counts in work])
    if not fitted.all():
        raise PostError(f"the phases of {runs[int(fitted.argmin())].path} account for none of its loop_seconds")
    costs, ambiguous = _fit(work, computation, 1 / fitted)
    shares = [lost[i] / _total(work[i], costs) for i, run in enumerate(runs) if run.case.ranks > 1]
    return replace(machine, costs=costs, skew=max(sum(shares) / max(len(shares), 1), 0)), ambiguous


def _total(work: Work, costs: Costs) -> float:
    return sum(work[phase][term] * cost for phase in costs for term, cost in costs[phase].items())


def _fit(work: Sequence[Work], computation: Sequence[dict[str, float]], weights: Reals) -> tuple[Costs, list[str]]:
    """Each phase by itself."""
    costs: Costs = {}
    ambiguous = []
    for phase in TERMS:
        terms = [term for term in TERMS[phase] if any(counts[phase][term] for counts in work)]
        if not terms:
            continue
        counts = np.array([[counts[phase][term] for term in terms] for counts in work]) * weights[:, None]
        scales = np.linalg.norm(counts, axis=0)
        found = _least_squares(counts / scales, np.array([seconds.get(phase, 0) for seconds in computation]) * weights)
        costs[phase] = dict(zip(terms, (found / scales).tolist(), strict=True))
        if np.linalg.matrix_rank(counts / scales, tol=1e-3) < len(terms):
            ambiguous.append(phase)
    return costs, ambiguous


def _least_squares(matrix: Reals, wanted: Reals) -> Reals:
    """The best solution without a negative entry. There are few columns, so every subset is tried, small ones first."""
    columns = matrix.shape[1]
    best, least = np.zeros(columns), float(wanted @ wanted)
    for size in range(1, columns + 1):
        for chosen in map(list, itertools.combinations(range(columns), size)):
            found = np.zeros(columns)
            found[chosen] = np.linalg.lstsq(matrix[:, chosen], wanted, rcond=None)[0]
            error = float(np.sum((matrix @ found - wanted) ** 2))
            if found.min() >= 0 and error < least - 1e-14:
                best, least = found, error
    return best
