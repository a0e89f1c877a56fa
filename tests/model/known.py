"""A machine whose parameters are known, and cases on the smoke deck."""

from functools import cache

from gyroshift_post.model.case import Case
from gyroshift_post.model.machine import Link, Machine, Method
from gyroshift_post.model.plan import read_deck
from gyroshift_post.model.work import TERMS
from harness import PROGRAM, SMOKE

LATENCY, OVERHEAD, BANDWIDTH = 2e-6, 5e-7, 4e9
LINK = Link(LATENCY, {name: Method(OVERHEAD, BANDWIDTH, 3e-6) for name in ("mpi-send", "mpi-put", "caf-put")})
COSTS = {phase: {term: (3 + len(phase) + 2 * i) * 1e-9 for i, term in enumerate(TERMS[phase])} for phase in TERMS}
KNOWN = Machine("known", 16, 2.0**24, COSTS, skew=0.04, within=LINK, across=LINK)


@cache
def smoke_deck():
    return read_deck(SMOKE, program=str(PROGRAM))


def case(ranks=1, threads=1, per_node=None, **keys):
    return Case({**smoke_deck(), "sort_every": 5, "overlap": 0, **keys}, ranks, threads, per_node or ranks)
