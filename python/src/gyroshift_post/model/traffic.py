"""Every exchange of the time loop, and the totals that summary.json reports of them."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from .case import Case
from .exchange import WORD, Collective, Exchange, Messages, shape_of
from .patches import FILTER_RINGS, overlap, widened
from .shift import shift_exchanges
from .species import species_of

USUAL_PHASES = ("charge", "poisson", "smooth", "field", "push", "shift", "agree", "sort", "diagnostics")
ELECTRON_PHASES = ("push_electrons", "shift_electrons", "charge_electrons")
PHASES = (*USUAL_PHASES, *ELECTRON_PHASES, "collide")
LEFT, RIGHT = -1, 1
OVERLAPPED_BLOCKS = 4  # of the charge's sum over a patch's ranks
WORDS_PER_GET = 32768
WIDE_WORDS = 70  # of the exact sum of phi's squares
SPECTRUM_NODES, TRACER_WORDS = 2**15, 6
# The bins of the collisions: a strip's sectors, the markers that one should have, and the sums of each.
MOST_SECTORS, BIN_MARKERS, BIN_WORDS = 16, 256, 12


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
    return USUAL_PHASES + ELECTRON_PHASES * bool(case.hybrid_passes) + ("collide",) * bool(case.kicks)


def exchanges_of(case: Case) -> list[Exchange]:
    """Those that take place, among more than one rank."""
    return [
        exchange
        for source in (_charge, _poisson, _smooth, _field, _tallies, _collide, shift_exchanges)
        for exchange in source(case)
        if exchange.times > 0 and shape_of(exchange.group, case)[0] > 1
    ]


def totals_of(case: Case) -> dict[str, Totals]:
    totals = {phase: Totals() for phase in PHASES}
    for exchange in exchanges_of(case):
        total, times = totals[exchange.phase], case.ranks * exchange.times * exchange.counted
        if isinstance(exchange, Messages):
            total.messages += times * exchange.count
            total.bytes += times * sum(exchange.bytes_to.values())
        else:
            total.collectives += times * exchange.share
            total.world_collectives += times * exchange.share * (shape_of(exchange.group, case)[0] == case.ranks)
            total.collective_bytes += times * exchange.share * exchange.bytes
    return totals


def _mean_nodes(case: Case, rings: str) -> float:
    """Over the patches, of the rings that `Patch` has under this name."""
    return fmean(case.nodes_in(getattr(patch, rings)) for patch in case.patch_rings)


def _parts_of(case: Case, rings: str) -> list[list[int]]:
    """The nodes of each ring of each rank of a domain, if a patch's ranks share these rings by about equal nodes."""
    shares: list[list[int]] = []
    for patch in case.patch_rings:
        nodes = case.ring_nodes[getattr(patch, rings)]
        part = (np.cumsum(nodes) - nodes) * case.parts // nodes.sum()
        shares += [nodes[part == one].tolist() for one in range(case.parts)]
    return shares


def _ghosts(
    case: Case, phase: str, times: int, width: int, words_in: Callable[[range], int], adding: bool = False
) -> Messages:
    """So many rings on each side of a patch come from their owners, or go to them to be added."""
    bytes_to: dict[int, float] = defaultdict(float)
    count = 0
    for holder, patch in enumerate(case.patch_rings):
        wanted = overlap(widened(patch.own, width), patch.held)
        for owner, other in enumerate(case.patch_rings):
            if owner != holder and (rings := overlap(wanted, other.own)):
                bytes_to[owner - holder if adding else holder - owner] += WORD * words_in(rings) / case.patches
                count += 1
    return Messages(phase, times, "mpi-send", bytes_to, count / case.patches, group="radial")


def _to_sides(case: Case, phase: str, times: int, words_to: Mapping[int, float], cover: float = 0) -> Messages:
    """One message to each side named. With overlap, `cover` of the phase's work on nodes goes on meanwhile."""
    method = "caf-put" if case.deck["grid_transport"] == "caf" else "mpi-send"
    bytes_to = {side: WORD * words for side, words in words_to.items()}
    return Messages(phase, times, method, bytes_to, len(bytes_to), cover={"node": cover * case.deck["overlap"]})


def _halos(case: Case, phase: str, times: int, words_to: Mapping[int, float], cover: float = 0) -> Iterator[Exchange]:
    """Planes that all ranks of a patch have: each sends a slice, and those who receive them put them together."""
    yield _to_sides(case, phase, times, {side: words / case.parts for side, words in words_to.items()}, cover)
    for words in words_to.values():
        yield Collective(phase, times * (case.domains > 1), "allgather", "intradomain", WORD * words)


def _charge(case: Case) -> Iterator[Exchange]:
    own, blocks = _mean_nodes(case, "own"), OVERLAPPED_BLOCKS if case.deck["overlap"] else 1
    with_slice = fmean(bool(rings) for rings in _parts_of(case, "own"))
    for species in species_of(case):
        phase, times = species.phase("charge"), species.deposits
        yield Collective(phase, times, "allreduce", "world", 2 * WORD * case.rings)
        yield _ghosts(case, phase, times, case.rings, lambda rings: (case.planes + 1) * case.nodes_in(rings), True)
        yield Collective(phase, times, "reduce_scatter", "intradomain", WORD * own)
        yield replace(_to_sides(case, phase, times, {RIGHT: own / case.parts}), count=with_slice)
        yield Collective(phase, blocks * times, "allreduce", "intradomain", WORD * own * case.planes / blocks)


def _poisson(case: Case) -> Iterator[Exchange]:
    if case.distributed:
        yield from _distributed_poisson(case)
        return
    # In each turn a part's patches exchange their rings, so that each has a whole plane, and then the solutions.
    turns = [math.ceil(len(range(part, case.planes, case.parts)) / case.patches) for part in range(case.parts)]
    dealt = WORD * _mean_nodes(case, "interior") * case.planes / sum(turns)
    yield Collective("poisson", 2 * case.solves * turns[0], "alltoall", "radial", dealt, share=fmean(turns) / turns[0])
    grid_bytes = WORD * _mean_nodes(case, "held") * case.planes
    yield Collective(
        "poisson", case.solves, "broadcast" if case.planes == 1 else "allgather", "intradomain", grid_bytes
    )


def _distributed_poisson(case: Case) -> Iterator[Exchange]:
    solves = case.solves * case.planes
    yield Collective("poisson", solves, "allgather", "intradomain", WORD * _mean_nodes(case, "interior"))
    # Each product needs a ring from either side, and so does each further sweep of the polynomial, in single precision.
    iterations, ring = solves * case.poisson_iterations, int(case.ring_nodes[-1])
    sweeps = iterations * (case.poisson_degree - 1) * case.polynomial
    for times, size in ((iterations + 2 * solves, WORD * ring), (sweeps, WORD * ring / 2)):
        yield Messages("poisson", times, "mpi-send", {LEFT: size, RIGHT: size}, 2, group="section", counted=False)
    sums = iterations + solves if case.polynomial else 3 * iterations
    yield Collective("poisson", sums, "allreduce", "section", WORD, counted=False)


def _smooth(case: Case) -> Iterator[Exchange]:
    def words_in(rings: range) -> int:
        return case.planes * case.nodes_in(rings)

    last = [*([] if case.nonlinear else _mode_filter(case)), _ghosts(case, "smooth", case.solves, case.rings, words_in)]
    yield from (replace(exchange, when=("filter",)) for exchange in last)
    if not case.nonlinear:
        return
    sides = dict.fromkeys((LEFT, RIGHT), _mean_nodes(case, "own"))  # of the density, and of the potential
    yield _ghosts(case, "smooth", 2 * case.solves, FILTER_RINGS, words_in)
    yield from _halos(case, "smooth", 2 * case.solves, sides, max(1 - 2 / case.planes, 0))


def _mode_filter(case: Case) -> Iterator[Exchange]:
    blocks = [_transposed_words(case, rings) for rings in _parts_of(case, "interior")]
    words = fmean(blocks)
    if case.deck["grid_transport"] == "mpi":
        yield Collective("smooth", 2 * case.solves, "alltoall", "toroidal", WORD * words * case.domains)
    else:  # from one domain after another, each get waited for
        gets = fmean(math.ceil(block / WORDS_PER_GET) for block in blocks)
        for distance in range(1, case.domains):
            yield Messages("smooth", 2 * case.solves, "caf-put", {distance: WORD * words}, gets, latencies=gets + 2)
    interior = WORD * _mean_nodes(case, "interior")
    yield Collective("smooth", case.solves * case.planes, "allgather", "intradomain", interior)


def _transposed_words(case: Case, ring_nodes: list[int]) -> int:
    """The mode filter deals a rank's rings out, largest first, to the domain that has least."""
    loads = [0] * case.domains
    for nodes in reversed(ring_nodes):
        heapq.heapreplace(loads, loads[0] + nodes * case.planes)
    return max(*loads, 1)


def _field(case: Case) -> Iterator[Exchange]:
    reached = _mean_nodes(case, "reached")
    yield from _halos(case, "field", case.stages, dict.fromkeys((LEFT, RIGHT), _mean_nodes(case, "held")), cover=1)
    yield from _halos(case, "field", case.stages, {LEFT: 3 * reached})
    for exchange in _halos(case, "field", case.stages * case.hybrid_passes, {LEFT: reached}):  # dphi/dt
        yield replace(exchange, when=("rate",))


def _tallies(case: Case) -> Iterator[Exchange]:
    # Each plane has each mode's complex amplitude at the row and one step before it.
    words = 4 * len(case.deck["nmode"]) * case.deck["mzetamax"] + case.highest_n + 1 + TRACER_WORDS * case.tracers
    species, baths = len(species_of(case)), case.steps * case.heat_bath
    yield Collective("push", baths, "allreduce", "world", 3 * WORD * case.rings * species, when=("relax",))
    words += 2 * (5 * case.rings + 4) * species
    rows = case.steps_that_are_multiples("ndiag")
    yield Collective("diagnostics", rows, "allreduce", "world", WORD * WIDE_WORDS)
    yield _spectrum(case, rows)
    yield Collective("diagnostics", rows, "allreduce", "world", WORD * words)


def _spectrum(case: Case, rows: int) -> Exchange:
    """The rings' Fourier coefficients are transposed, a few rings in each round."""
    at_once, parts = max(SPECTRUM_NODES // case.planes // int(case.ring_nodes.max()), 1), _parts_of(case, "interior")
    rounds = [math.ceil(len(rings) / at_once) for rings in parts]
    size = WORD * case.planes * sum(nodes + 2 for rings in parts for nodes in rings) / sum(rounds)
    return Collective(
        "diagnostics", rows * max(rounds), "alltoall", "toroidal", size, share=fmean(rounds) / max(rounds)
    )


def _collide(case: Case) -> Iterator[Exchange]:
    """The bins' sums go to their owners, are summed around the torus, and come back."""
    inner, outer = case.walls
    innermost = ((inner + (outer - inner) / (case.rings - 1)) ** 2 - inner**2) / (outer**2 - inner**2)
    words = BIN_WORDS * int(min(max(case.all_markers * innermost / BIN_MARKERS, 1), MOST_SECTORS))
    times = case.steps * bool(case.kicks)
    for adding in (True, False):
        yield _ghosts(case, "collide", times, 2, lambda rings: words * len(rings), adding)
    yield Collective("collide", times, "allreduce", "shell", WORD * words * case.rings / case.patches)
