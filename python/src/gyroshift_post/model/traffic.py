"""Every exchange of the time loop, and the totals that summary.json reports of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .case import Case
from .exchange import ELECTRON_PHASES, PHASES, USUAL_PHASES, WORD, Collective, Exchange, Messages
from .shift import shift_exchanges


@dataclass
class Totals:
    """Over all ranks and the whole run."""

    messages: float = 0
    bytes: float = 0
    collectives: float = 0
    world_collectives: float = 0
    collective_bytes: float = 0


def phases_of(case: Case) -> tuple[str, ...]:
    """Without those of physics that is switched off."""
    return USUAL_PHASES + ELECTRON_PHASES * bool(case.hybrid_passes) + ("collide",) * bool(case.plan.kicks)


def exchanges_of(case: Case) -> list[Exchange]:
    """Those that take place, among more than one rank."""
    of_grid = [replace(one, times=one.times * case.multiples_of(every)) for every, one in case.plan.exchanges]
    listed = (*of_grid, *_of_petsc(case), *shift_exchanges(case))
    return [one for one in listed if one.times > 0 and case.shape_of(one.group)[0] > 1]


def totals_of(case: Case) -> dict[str, Totals]:
    totals = {phase: Totals() for phase in PHASES}
    for exchange in exchanges_of(case):
        total, times = totals[exchange.phase], case.ranks * exchange.times * exchange.counted
        if isinstance(exchange, Messages):
            total.messages += times * exchange.count
            total.bytes += times * sum(exchange.bytes_to.values())
        else:
            total.collectives += times * exchange.share
            total.world_collectives += times * exchange.share * (case.shape_of(exchange.group)[0] == case.ranks)
            total.collective_bytes += times * exchange.share * exchange.bytes
    return totals


def _of_petsc(case: Case) -> Iterator[Exchange]:
    """In a distributed solve, each product needs a ring from either side. So does each further sweep of the
    polynomial, in single precision."""
    solves = case.solves * case.plan.planes * case.distributed
    iterations, ring = solves * case.poisson_iterations, case.plan.ring_nodes
    sweeps = iterations * (case.poisson_degree - 1) * case.polynomial
    for times, size in ((iterations + 2 * solves, WORD * ring), (sweeps, WORD * ring / 2)):
        yield Messages("poisson", times, "mpi-send", {-1: size, 1: size}, 2, group="section", counted=False)
    sums = iterations + solves if case.polynomial else 3 * iterations
    yield Collective("poisson", sums, "allreduce", "section", WORD, counted=False)
