"""The traffic of the shifters, as expected values: how far a marker goes is a matter of chance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..errors import PostError
from ..series import Integers, Reals
from .case import STAGES, Case
from .exchange import WORD, Collective, Exchange, Group, Messages, Route
from .plan import Species

RECORD_WORDS = (12, 7)  # of a marker after the first and the second stage: its identity, and reals
CHUNK = 4096  # markers that a thread scans at a time
NEGLIGIBLE = 1e-6  # the chance below which a sending is left out


@dataclass(frozen=True)
class Shifter:
    method: str
    multi_hop: bool = False  # one domain a hop, and a reduction to end; else up to three domains a pass
    batched: bool = False  # batches leave while the scan goes on
    typed: bool = False  # a datatype describes each mover's numbers


SHIFTERS = {
    "mpi-ring": Shifter("mpi-send", multi_hop=True),
    "mpi-ms": Shifter("mpi-send", multi_hop=True),
    "caf-ms": Shifter("caf-put", multi_hop=True),
    "caf-sort": Shifter("caf-put", multi_hop=True),
    "mpi-ss": Shifter("mpi-send"),
    "mpi-type": Shifter("mpi-send", typed=True),
    "mpi-neighbor": Shifter("mpi-send"),
    "mpi-partitioned": Shifter("mpi-send"),
    "mpi-shared": Shifter("mpi-send"),
    "mpi-bsend": Shifter("mpi-send", batched=True),
    "caf-atom": Shifter("caf-put", batched=True),
    "caf-lock": Shifter("caf-put", batched=True),
    "caf-event": Shifter("caf-put", batched=True),
    "mpi-rma": Shifter("mpi-put", batched=True),
    "shmem": Shifter("mpi-put", batched=True),
}


@dataclass(frozen=True)
class Sending:
    """One hop or pass of a shift."""

    chance: float  # that it takes place
    movers: dict[int, float]  # if it does, a rank's markers to the rank so many places to the right


def algorithm_of(case: Case) -> str:
    """A shifter that a user has added says which of ours it is like."""
    return str(case.deck.get("shifter_algorithms", {}).get(case.deck["shifter"], case.deck["shifter"]))


def shifter_of(case: Case) -> Shifter:
    if algorithm_of(case) not in SHIFTERS:
        raise PostError(f"the model does not know the shifter '{case.deck['shifter']}'; it has {', '.join(SHIFTERS)}")
    return SHIFTERS[algorithm_of(case)]


def runs_free(case: Case, species: Species) -> bool:
    """Whether the ranks agree only before its deposits, and not after every shift."""
    return species.electrons and case.deck["shift_sync"] != "reduce"


def _syncs_all(case: Case) -> bool:
    return (
        case.deck["shift_sync"] == "all" and shifter_of(case).method != "mpi-send" and algorithm_of(case) != "caf-event"
    )


def routes_of(case: Case) -> list[Route]:
    """Those that have more than one rank, in the order in which a shift follows them."""
    both: tuple[Route, ...] = ("toroidal", "radial")
    return [route for route in both if case.shape_of(route)[0] > 1]


def distance_chances(case: Case, species: Species, route: Route) -> tuple[Integers, Reals]:
    """Each shortest way around a route, in ranks to the right, and the share of markers that take it in one push."""
    size, shares = case.shape_of(route)[0], np.array(getattr(species, route))
    if len(shares) != size - 1:
        raise PostError(f"the plan has {len(shares)} distances for {size} ranks along the {route} route")
    distances, chances = np.arange(size), np.array([max(1 - shares.sum(), 0), *(shares + shares[::-1]) / 2])
    return np.where(distances > size // 2, distances - size, distances), chances


@lru_cache(maxsize=64)
def sendings_of(case: Case, species: Species | None = None, route: Route = "toroidal") -> list[Sending]:
    """Markers bound beyond a shifter's reach go as far as they can, and on in the next sending."""
    size, species, shifter = case.shape_of(route)[0], species or case.ions, shifter_of(case)
    if size == 1:
        return []
    reach = 1 if shifter.multi_hop else 3
    lanes = [*range(-min(reach, (size - 1) // 2), 0), *range(1, min(reach, size // 2) + 1)]
    markers = species.count / case.ranks
    deciding = markers * (size if shifter.multi_hop and not _syncs_all(case) else case.ranks)
    # Hops go on along one route, but a further pass follows all routes again.
    ways = [distance_chances(case, species, one) for one in ([route] if shifter.multi_hop else routes_of(case))]
    left, chances = distance_chances(case, species, route)
    sendings: list[Sending] = []
    while True:
        unplaced = sum(shares[np.abs(way) > reach * len(sendings)].sum() for way, shares in ways)
        chance = -math.expm1(-deciding * unplaced)
        if not sendings and algorithm_of(case) != "mpi-ring":
            chance = 1
        elif (
            runs_free(case, species) and not shifter.multi_hop
        ):  # once one marker has needed a pass, all shifts make it
            chance = float(deciding * unplaced * STAGES * case.steps * species.steps > 1)
        if chance < NEGLIGIBLE:
            return sendings
        lane_of = np.clip(left, -reach, reach)
        sendings.append(Sending(chance, {lane: markers * chances[lane_of == lane].sum() / chance for lane in lanes}))
        left = left - lane_of


def passes_of(case: Case, species: Species | None = None) -> float:
    """How often a shift scans all markers."""
    routes = routes_of(case)
    if not routes or shifter_of(case).multi_hop:
        return 1
    return sum(one.chance for one in sendings_of(case, species, routes[0]))


def moved_words(case: Case, species: Species | None = None) -> float:
    """That a rank sends in the whole run."""
    species = species or case.ions
    sendings = [one for route in routes_of(case) for one in sendings_of(case, species, route)]
    return (
        case.steps * species.steps * sum(RECORD_WORDS) * sum(one.chance * sum(one.movers.values()) for one in sendings)
    )


def shift_slots(species: Species) -> tuple[str, ...]:
    """Of its shifts after each stage."""
    return tuple(f"{species.phase('shift')} {stage}" for stage in range(STAGES))


def shift_exchanges(case: Case) -> Iterator[Exchange]:
    for species in case.plan.species:
        for route in routes_of(case):
            yield from _along(case, species, route)
        times, slots = STAGES * case.steps * species.steps * passes_of(case, species), shift_slots(species)
        if runs_free(case, species):
            times, slots = case.steps * species.deposits, ("agree",)
        yield Collective("agree", times, "allreduce", "world", 6 * WORD, when=slots)


def _along(case: Case, species: Species, route: Route) -> Iterator[Exchange]:
    name, shifter, slots = algorithm_of(case), shifter_of(case), shift_slots(species)
    deciding: Group = "world" if _syncs_all(case) else route
    reduction = Collective(
        species.phase("shift"), STAGES * case.steps * species.steps, "allreduce", deciding, WORD, when=slots
    )
    if name == "mpi-ring":
        yield reduction
    for one in sendings_of(case, species, route):
        for slot, words in zip(slots, RECORD_WORDS, strict=True):
            yield from (replace(part, when=(slot,)) for part in _messages(case, species, route, one, words))
        times = reduction.times * one.chance
        if _syncs_all(case):
            yield replace(reduction, times=times, group="world", bytes=0)
        if shifter.multi_hop:
            yield replace(reduction, times=times)


def _messages(case: Case, species: Species, route: Route, one: Sending, words: int) -> list[Messages]:
    name, shifter, lanes = algorithm_of(case), shifter_of(case), len(one.movers)
    count_words = 1 if name in ("caf-ms", "caf-sort") else 0
    record_bytes = WORD + (words - 1) * case.real_bytes
    bytes_to = {lane: record_bytes * movers + WORD * count_words for lane, movers in one.movers.items()}
    plain = Messages(
        species.phase("shift"), case.steps * species.steps * one.chance, shifter.method, bytes_to, lanes, group=route
    )
    # No marker takes the lane that closes the radial circle, from one wall to the other.
    used = 1 - 1 / case.patches if route == "radial" and case.patches > 2 else 1
    loads = [movers / used for movers in one.movers.values()]
    busy_lanes = used * sum(-math.expm1(-movers) for movers in loads)
    if shifter.batched:
        threads = min(case.threads, math.ceil(species.count / case.ranks / CHUNK))
        each = [threads * _batches(movers / threads, case.deck["shift_batch"]) for movers in loads]
        if name == "mpi-bsend":  # a lane's batches are received one after another, and an empty message ends it
            return [replace(plain, count=used * sum(each) + lanes, latencies=1 + max(each))]
        # A lock also takes a read, a write and an unlock. A flush and an event are a round trip to each partner.
        atomics = used * sum(each) * (4 if name == "caf-lock" else 1)
        atomics += {"mpi-rma": busy_lanes, "caf-event": lanes, "shmem": lanes}.get(name, 0)
        cover = {"scan": 1.0, "search": 1.0, "word": 0.5}  # the other half of the work on a word is its unpacking
        return [replace(plain, count=used * sum(each), atomics=atomics, cover=cover)]
    if name == "mpi-ring":  # the count and then the markers, for one side after the other
        return [replace(plain, bytes_to={lane: size}, count=2, latencies=2) for lane, size in bytes_to.items()]
    if name == "mpi-neighbor":  # the counts, and then the markers
        return [replace(plain, count=2 * lanes, latencies=2)]
    if name == "mpi-partitioned":  # the counts, the matching of the requests, and the markers
        return [replace(plain, count=lanes + busy_lanes, latencies=3)]
    if name == "caf-sort":  # the count and then each column
        return [replace(plain, count=lanes + words * busy_lanes)]
    return [plain]


def _batches(mean: float, batch: int) -> float:
    """The expected ceil(n/batch) for a Poisson-distributed n."""
    if mean > batch**2:  # the last batch is then equally likely to be of any length
        return (mean + (batch - 1) / 2) / batch
    if mean == 0:
        return 0
    spread = 8 * math.sqrt(mean) + 8
    counts = np.arange(max(math.floor(mean - spread), 1), math.ceil(mean + spread))
    log_chances = np.cumsum(np.log(mean / counts)) + (counts[0] - 1) * math.log(mean) - math.lgamma(counts[0]) - mean
    return float(np.exp(log_chances) @ np.ceil(counts / batch))
