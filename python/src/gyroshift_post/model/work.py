"""The computation of each phase, as counts of units whose costs a machine gives."""

import math

from .case import STAGES, Case
from .plan import Species
from .shift import moved_words, passes_of, routes_of, shifter_of

Work = dict[str, dict[str, float]]

# Each phase's terms, and what a calibration run needs in order to show them.
TERMS = {
    "charge": dict.fromkeys(("marker", "stray", "cell"), "any deck"),
    "poisson": {
        **dict.fromkeys(("sweep", "vector", "streamed"), "no petsc_options"),
        **dict.fromkeys(("node", "uncached"), "petsc_options that steer the solver, such as '-pc_type icc'"),
        "distributed": "poisson_layout=distributed, npartdom above 1 and petsc_options that steer the solver",
    },
    "smooth": {"node": "nonlinear=1", "filtered": "nonlinear=0"},
    "field": {**dict.fromkeys(("node", "halo"), "any deck"), "rate": "electrons"},
    "push": {**dict.fromkeys(("marker", "stray", "uncached"), "any deck"), "binned": "mstep of at least ndiag"},
    "shift": {
        **dict.fromkeys(("scan", "word"), "several domains"),
        "search": "several domains and patches",
        "typed": "shifter=mpi-type",
    },
    "sort": {"marker": "mstep of at least sort_every"},
    "diagnostics": {"marker": "mstep a multiple of ndiag", "electron": "electrons and mstep of at least ndiag"},
    "push_electrons": {**dict.fromkeys(("marker", "uncached"), "electrons"), "binned": "electrons and a heat bath"},
    "shift_electrons": {
        **dict.fromkeys(("scan", "word"), "electrons and several domains"),
        "search": "electrons, and several domains and patches",
        "typed": "electrons and shifter=mpi-type",
    },
    "charge_electrons": dict.fromkeys(("marker", "cell"), "electrons"),
    "collide": dict.fromkeys(("marker", "kick"), "tauii above 0"),
}
GRIDS = 8  # the work of tiles is about that of so many threads' whole grids
CELL_REALS = 4  # of the field that the push gathers
SOLVER_BYTES = 300  # of a node's share of the matrix, its factor and the vectors
DIAGONAL_BYTES = 120  # of a node's ten or so entries in the default solver, which keeps them in both precisions


def work_of(case: Case, cache_bytes: float) -> Work:
    """For the whole run, on one thread of the busiest rank."""
    ions, electrons = case.ions, case.electrons
    counts = [species.count / case.ranks / case.threads for species in (*case.all_ions, electrons)]
    markers, trapped = sum(counts[:-1]), counts[-1]
    shifts = [_shift(case, one, case.stages * count) for one, count in zip(case.all_ions, counts, strict=False)]
    grids = len(case.all_ions) * case.stages
    visits, electron_visits = case.stages * markers, STAGES * case.steps * electrons.steps * trapped
    own, held = case.plan.own_nodes, case.plan.held_nodes
    smoothed, nodes = (case.plan.planes * count / case.threads for count in (case.solves * own, case.stages * held))
    cells = (case.plan.planes + 1) * held
    cache = cache_bytes / (case.ranks_per_node * case.threads)
    missed = _missed(CELL_REALS * case.real_bytes * cells, cache)
    strays = visits * missed * _stray_share(case)
    baths, rows = case.steps * case.plan.heat_bath, case.multiples_of(case.deck["ndiag"])
    sorts = [case.multiples_of(species.sort_every) for species in (ions, electrons)]
    return {
        # Each thread deposits on cells of its own, so threads do not shorten the work on cells, until tiles do.
        "charge": {"marker": visits, "stray": strays, "cell": grids * cells * min(1, GRIDS / case.threads)},
        "poisson": dict.fromkeys(TERMS["poisson"], 0.0) | _poisson(case, cache),
        "smooth": {
            "node": 2 * smoothed * case.deck["nonlinear"],
            "filtered": smoothed / case.parts * (not case.deck["nonlinear"]),
        },
        "field": {"node": nodes, "halo": case.stages * held, "rate": nodes * case.hybrid_passes},
        "push": {"marker": visits, "stray": strays, "uncached": visits * missed, "binned": (baths + rows) * markers},
        "shift": {term: sum(one[term] for one in shifts) for term in TERMS["shift"]},
        "sort": {"marker": sorts[0] * markers + sorts[1] * trapped},
        # No push follows the last row, so it takes a loop over the ions of its own. Every row takes one over electrons.
        "diagnostics": {"marker": (case.deck["mstep"] % case.deck["ndiag"] == 0) * markers, "electron": rows * trapped},
        "push_electrons": {"marker": electron_visits, "uncached": electron_visits * missed, "binned": baths * trapped},
        "shift_electrons": _shift(case, electrons, electron_visits),
        "charge_electrons": {
            "marker": case.steps * electrons.deposits * trapped,
            "cell": case.steps * electrons.deposits * cells,
        },
        "collide": {
            "marker": case.steps * markers * bool(case.plan.kicks),
            "kick": case.steps * markers * case.plan.kicks,
        },
    }


def _shift(case: Case, species: Species, visits: float) -> dict[str, float]:
    """The push notes who leaves along the first route. A second route must search the markers themselves."""
    routes = len(routes_of(case))
    if not visits or not routes:
        return dict.fromkeys(TERMS["shift"], 0.0)
    scans, words = visits * passes_of(case, species), moved_words(case, species)
    typed = words * shifter_of(case).typed  # by one thread
    return {"scan": scans, "word": words / case.threads, "search": scans * (routes - 1), "typed": typed}


def _poisson(case: Case, cache: float) -> dict[str, float]:
    """PETSc runs on one thread. The work before and after its iterations costs about as much as one more."""
    nodes = case.solves * case.planes_solved * case.plan.plane_nodes
    solved = nodes * (case.poisson_iterations + 1)
    if case.distributed and not case.polynomial:
        return {"distributed": solved}
    if not case.polynomial:
        return {"node": solved, "uncached": solved * _missed(SOLVER_BYTES * case.plan.plane_nodes, cache)}
    # A ring stays in the cache for all sweeps of an iteration, but every plane has a matrix of its own.
    return {
        "sweep": nodes * case.poisson_iterations * case.poisson_degree / case.threads,
        "vector": solved,
        "streamed": solved / case.threads * _missed(DIAGONAL_BYTES * case.planes_solved * case.plan.plane_nodes, cache),
    }


def _missed(working_set: float, cache: float) -> float:
    """The share of accesses that go to memory: a smooth step from none to all."""
    return working_set / (working_set + cache)


def _stray_share(case: Case) -> float:
    """The mean share of markers that are out of order, having crossed a domain's end since the last sort."""
    if not case.deck["sort_every"]:
        return 1
    mean_speed, length = math.sqrt(2 / math.pi), 2 * math.pi / case.domains
    crossings = mean_speed * case.plan.dt * min(int(case.deck["sort_every"]), case.steps) / length
    return 1 + math.expm1(-crossings) / crossings
