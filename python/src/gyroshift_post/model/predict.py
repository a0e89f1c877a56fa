"""The time of each phase: computation, the communication that it does not hide, and waiting."""

from dataclasses import dataclass, replace

from ..errors import PostError
from .case import STAGES, Case
from .derived import cost_of
from .exchange import PHASES, Messages
from .machine import Machine
from .network import Network
from .shift import routes_of
from .traffic import exchanges_of, phases_of
from .work import TERMS, Work, work_of

# An emulated put waits until its target has scanned on to a batch of its own: in the mean, for half a batch's work.
TARGET_AWAY = 0.5


@dataclass(frozen=True)
class Times:
    """Seconds in the whole run."""

    computation: float
    communication: float
    waiting: float

    @property
    def seconds(self) -> float:
        return self.computation + self.communication + self.waiting


Prediction = dict[str, Times]


def predict(case: Case, machine: Machine) -> Prediction:
    machine.check_precision(case.precision, "the case")
    case = as_calibrated(case, machine)
    if case.ranks_per_node * case.threads > machine.cores_per_node:
        raise PostError(
            f"a node of {machine.name} has {machine.cores_per_node} cores, too few for "
            f"{case.ranks_per_node} × {case.threads} ranks × threads"
        )
    terms = seconds_by_term(case, machine)
    communication = communication_of(case, machine, terms)
    computation = {phase: sum(terms.get(phase, {}).values()) for phase in PHASES}
    waiting = {phase: injected_seconds(case, phase, computation[phase]) for phase in PHASES}
    for species in case.plan.species:  # only the sleeps; what they cost other ranks takes the simulation
        waiting[species.phase("push")] += STAGES * case.steps * species.steps * case.deck["jitter_seconds"]
    # A rank that is early waits in its next exchange, which the push, and a solve on its own, do not have.
    waits_in = {
        "push": "shift" if routes_of(case) else "agree",
        "push_electrons": "shift_electrons" if routes_of(case) else "agree",
        "poisson": "poisson" if case.domain_ranks > 1 else "smooth",
    }
    for phase in PHASES:
        waiting[waits_in.get(phase, phase)] += machine.skew * computation[phase] * (case.ranks > 1)
    return {phase: Times(computation[phase], communication[phase], waiting[phase]) for phase in phases_of(case)}


def as_calibrated(case: Case, machine: Machine) -> Case:
    """A machine without costs for the default solver predicts the one that it has."""
    costs = machine.costs.get("poisson", {})
    assembled = machine.assembled or (case.distributed and "distributed" in costs and "sweep" not in costs)
    return replace(case, assembled=True) if assembled and case.polynomial else case


def loop_seconds(prediction: Prediction) -> float:
    return sum(times.seconds for times in prediction.values())


def communication_of(case: Case, machine: Machine, terms: Work) -> dict[str, float]:
    """What the network can do by itself is hidden as far as the seconds of work in `terms` cover it."""
    network = Network(case, machine)
    exposed, hideable, cover, stalled = (dict.fromkeys(PHASES, 0.0) for _ in range(4))
    for exchange in exchanges_of(case):
        phase = exchange.phase
        busy, alone = network.seconds(exchange)
        shares = exchange.cover if isinstance(exchange, Messages) else {}
        meanwhile = sum(share * terms.get(phase, {}).get(term, 0) for term, share in shares.items())
        exposed[phase] += busy + (0 if meanwhile else alone)
        if network.waits_for_target(exchange) and isinstance(exchange, Messages) and exchange.atomics:
            stalled[phase] = meanwhile * TARGET_AWAY
        hideable[phase] += alone if meanwhile else 0
        cover[phase] = max(cover[phase], meanwhile)
    return {phase: exposed[phase] + stalled[phase] + max(hideable[phase] - cover[phase], 0) for phase in PHASES}


def seconds_by_term(case: Case, machine: Machine) -> Work:
    seconds: Work = {}
    for phase, counts in work_of(case, machine.cache_bytes).items():
        seconds[phase] = {}
        for term in (term for term, count in counts.items() if count):
            if (cost := cost_of(machine, phase, term)) is None:
                raise PostError(
                    f"the machine {machine.name} has no cost for '{term}' in {phase}; "
                    f"calibrate it with a run that has {TERMS[phase][term]}"
                )
            seconds[phase][term] = float(machine.slowdown * cost * counts[term])
    return seconds


def injected_seconds(case: Case, phase: str, computation: float) -> float:
    """The deck's imbalance. With overlap, the other threads take over a late one's work while there is any."""
    extra = float(case.stages * case.deck["imbalance_seconds"] * (phase == case.deck["imbalance_phase"]))
    if case.deck["imbalance_thread"] >= case.threads:
        return 0
    if case.deck["imbalance_thread"] >= 0 and (case.deck["overlap"] or phase in ("smooth", "field")):
        return max(extra / case.threads, extra - computation)
    return extra
