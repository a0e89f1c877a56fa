"""A deck on a layout, with the program's plan for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import PostError
from ..fields import REAL_BYTES
from ..series import Integers
from .exchange import Group
from .plan import Deck, Plan, Species, plan_of

STAGES = 2  # of a Runge-Kutta step
# The limits of the polynomial in src/poisson/ring_matrix.c.
MOST_DEGREE, BEST_ACCURACY, WIDEST_SPECTRUM = 64, 1e-5, 1000


@dataclass(frozen=True, eq=False)
class Case:
    """Counts are those of one rank unless their name says otherwise."""

    deck: Deck
    ranks: int = 1
    threads: int = 1
    ranks_per_node: int = 1
    first_step: int = 0  # the job goes from here to `mstep`
    precision: str = "double"
    assembled: bool = False  # PETSc's own preconditioner, even if the deck does not ask for it
    uneven_nodes: tuple[int, ...] = ()  # the ranks of each node, if some have fewer than `ranks_per_node`

    def __post_init__(self) -> None:
        if self.plan.planes * self.domains != self.deck["mzetamax"]:
            raise PostError(f"the plan in the summary beside {self.deck['source'].path} is not that of its deck")
        if self.uneven_nodes and sum(self.uneven_nodes) != self.ranks:
            raise PostError(f"the nodes have {sum(self.uneven_nodes)} ranks in all, and the run has {self.ranks}")

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.deck, self.ranks)

    @cached_property
    def node_sizes(self) -> tuple[int, ...]:
        full, rest = divmod(self.ranks, self.ranks_per_node)
        return self.uneven_nodes or (self.ranks_per_node,) * full + (rest,) * (rest > 0)

    @cached_property
    def nodes(self) -> Integers:
        return nodes_of(self.node_sizes)

    @property
    def real_bytes(self) -> int:
        """Of a marker's numbers. The grid travels in double precision in both programs."""
        return REAL_BYTES[self.precision]

    @property
    def parts(self) -> int:
        """The ranks that share a patch."""
        return int(self.deck["npartdom"])

    @property
    def patches(self) -> int:
        return int(self.deck["nradial_dom"])

    @property
    def domain_ranks(self) -> int:
        return self.patches * self.parts

    @property
    def domains(self) -> int:
        return self.ranks // self.domain_ranks

    def shape_of(self, group: Group) -> tuple[int, int]:
        """A group's size, and the distance between the world ranks of its neighbouring members."""
        return {
            "world": (self.ranks, 1),
            "toroidal": (self.domains, self.domain_ranks),
            "radial": (self.patches, self.parts),
            "intradomain": (self.parts, 1),
            "section": (self.domain_ranks, 1),
            "shell": (self.domains * self.parts, self.patches),  # as if they were evenly spread
        }[group]

    @property
    def ions(self) -> Species:
        return self.plan.species[0]

    @property
    def electrons(self) -> Species:
        return next((one for one in self.plan.species if one.electrons), Species(electrons=True))

    @property
    def all_ions(self) -> list[Species]:
        """With any impurities."""
        return [one for one in self.plan.species if not one.electrons]

    @property
    def markers(self) -> float:
        return self.ions.count / self.ranks

    @property
    def steps(self) -> int:
        return int(self.deck["mstep"]) - self.first_step

    @property
    def stages(self) -> int:
        return STAGES * self.steps

    def multiples_of(self, every: int) -> int:
        """How often something happens that is due every so many steps."""
        return int(self.deck["mstep"]) // every - self.first_step // every if every else 0

    @property
    def hybrid_passes(self) -> int:
        """In each stage; 0 with adiabatic electrons."""
        return self.electrons.deposits // STAGES

    @property
    def solves(self) -> int:
        """Of the whole field: once for the ions, and again after each pass of the electrons."""
        return self.stages * (1 + self.hybrid_passes)

    @property
    def distributed(self) -> bool:
        return bool(self.deck["poisson_layout"] == "distributed" and self.domain_ranks > 1)

    @property
    def planes_solved(self) -> float:
        """By the busiest rank of a domain."""
        share = self.plan.planes / self.domain_ranks
        return share if self.distributed else math.ceil(share)

    @property
    def polynomial(self) -> bool:
        """Whether the solver is the default one, with the chebyshev polynomial."""
        return not (self.assembled or self.plan.steered)

    @property
    def preconditioner(self) -> str:
        return "chebyshev" if self.polynomial else "bjacobi" if self.distributed else "icc"

    @property
    def solver(self) -> str:
        """As summary.json names it."""
        method = "richardson" if self.polynomial and self.deck["poisson_layout"] == "distributed" else "cg"
        return f"{method} with {self.preconditioner}"

    @property
    def poisson_degree(self) -> int:
        """Of the polynomial: the sweeps over a plane in each iteration."""
        accuracy = max(self.deck["poisson_rtol"], BEST_ACCURACY)
        return min(math.ceil(math.acosh(1 / accuracy) / self._sweep_gain), MOST_DEGREE)

    @property
    def poisson_iterations(self) -> float:
        """The polynomial is applied until its sweeps add up to the tolerance. The other solvers follow an empirical
        law: iterations go with the digits asked for, and with a power of the stiffness."""
        tolerance = self.deck["poisson_rtol"]
        if self.solver == "richardson with chebyshev":  # which starts the polynomial afresh in each iteration
            gain = math.log(math.cosh(self._sweep_gain * self.poisson_degree))
            return math.ceil(-math.log(tolerance) / gain)
        if self.polynomial:
            return math.ceil(math.acosh(1 / tolerance) / self._sweep_gain / self.poisson_degree)
        factor = 0.89 if self.distributed else 0.225  # block Jacobi, or ICC(4) on the whole plane
        return max(-factor * math.log10(tolerance) * math.pow(self.plan.stiffness, 1 / 3), 1.0)

    @property
    def _sweep_gain(self) -> float:
        """In e-foldings of the error. With the stiffness s, the scaled matrix has its spectrum within 1 ± s/(1 + s)."""
        return math.acosh(1 + 1 / min(self.plan.stiffness, (WIDEST_SPECTRUM - 1) / 2))


def nodes_of(sizes: Sequence[int]) -> Integers:
    """The node of each rank."""
    return np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)
