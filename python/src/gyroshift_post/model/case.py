"""A deck on a layout, and the sizes that follow from the two."""

import math
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..deck import deck_text, parse_deck, with_defaults
from ..errors import PostError
from ..fields import REAL_BYTES
from ..files import reading
from ..series import Integers
from .patches import Patch, cut_plane

Deck = Mapping[str, Any]

STAGES = 2  # of a Runge-Kutta step
RESOLVED_HEAD = "! gyroshift deck, format_version = 1\n"
COUNT_KEYS = ("micell", "mpsi", "mthetamax", "mzetamax", "npartdom", "nradial_dom", "ndiag", "shift_batch")
POSITIVE_KEYS = ("a", "a0", "a1", "aion", "qion", "b0", "r0", "temperature", "tite", "umax", "tstep", "poisson_rtol")
OTHER_NUMBER_KEYS = ("mstep", "sort_every", "nonlinear", "overlap", "kappati", "fixed_Tprofile", "heat_bath_rate")
SWITCH_KEYS = ("nhybrid", "etrap", "tauii", "track_particles", "nptrack")
Q_KEYS = ("q0", "q1", "q2")
IMBALANCE_KEYS = ("imbalance_seconds", "imbalance_rank", "imbalance_thread", "jitter_seconds")
TEXT_KEYS = ("shifter", "shift_sync", "grid_transport", "poisson_layout", "petsc_options", "imbalance_phase")
# The default solver gives way to PETSc's own if an option starts like one of the first, unless it only watches.
STEERING_OPTIONS = ("-ksp_", "-pc_", "-sub_", "-mat_")
WATCHING_OPTIONS = ("-ksp_monitor", "-ksp_view", "-ksp_converged_reason")
# The limits of the polynomial in src/poisson/ring_matrix.c.
MOST_DEGREE, BEST_ACCURACY, WIDEST_SPECTRUM = 64, 1e-5, 1000
# In src/geometry/patch.f90, the most mu B of a marker that collides; in src/push/collisions.f90, in collision times.
HOTTEST, LONGEST_KICK = 50, 0.01
HIGHEST_N = 32767  # in src/diagnostics/spectrum.f90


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
        if self.ranks < 1 or self.ranks % self.domain_ranks or self.deck["mzetamax"] % self.domains:
            radial = f"nradial_dom = {self.patches} times " * (self.patches > 1)
            raise PostError(
                f"{self.ranks} ranks do not fit: the count must be {radial}npartdom = {self.parts} "
                f"times a divisor of mzetamax = {self.deck['mzetamax']}"
            )
        if self.uneven_nodes and sum(self.uneven_nodes) != self.ranks:
            raise PostError(f"the nodes have {sum(self.uneven_nodes)} ranks in all, and the run has {self.ranks}")
        if self.patches > 1 and (self.patches > self.rings or not all(patch.interior for patch in self.patch_rings)):
            raise PostError(f"nradial_dom = {self.patches} leaves a radial domain without a ring of its own")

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

    @property
    def planes(self) -> int:
        return int(self.deck["mzetamax"]) // self.domains

    @property
    def rings(self) -> int:
        return int(self.deck["mpsi"]) + 1

    @cached_property
    def ring_nodes(self) -> Integers:
        """The nodes of each ring; a ring that falls on a half goes up, as in the program."""
        radius = np.linspace(self.deck["a0"], self.deck["a1"], self.rings) / self.deck["a1"]
        pairs = np.floor((1 + 1e-13) * radius * self.deck["mthetamax"] / 2 + 0.5)
        return np.asarray(2 * np.maximum(pairs, 1), dtype=np.int64)

    @cached_property
    def plane_nodes(self) -> int:
        return int(self.ring_nodes.sum())

    @property
    def highest_n(self) -> int:
        """Of the spectrum."""
        radius = np.linspace(self.deck["a0"], self.deck["a1"], self.rings)
        q = np.polyval([self.deck[key] for key in Q_KEYS[::-1]], radius)
        return min((int(np.floor(self.ring_nodes / q + 0.5).max()) + int(self.deck["mzetamax"])) // 2, HIGHEST_N)

    @property
    def tracers(self) -> int:
        return int(self.deck["track_particles"] * self.deck["nptrack"])

    def nodes_in(self, rings: range) -> int:
        return int(self.ring_nodes[rings.start : rings.stop].sum())

    @property
    def walls(self) -> tuple[float, float]:
        """Their radii in R0."""
        return self.deck["a"] * self.deck["a0"], self.deck["a"] * self.deck["a1"]

    @property
    def gyroradius(self) -> float:
        """Of a thermal ion, in R0."""
        deck = self.deck
        return float(102 * math.sqrt(deck["aion"] * deck["temperature"]) / (deck["qion"] * deck["b0"] * deck["r0"]))

    @cached_property
    def patch_rings(self) -> list[Patch]:
        energy = max(self.deck["umax"] ** 2, HOTTEST if self.kicks else 0)
        return cut_plane(self.walls, self.rings, self.patches, self.gyroradius * math.sqrt(2 * energy))

    @property
    def all_markers(self) -> int:
        """The ions."""
        return int(self.deck["micell"] * (self.plane_nodes + 1) * self.deck["mzetamax"])

    @property
    def markers(self) -> float:
        return self.all_markers / self.ranks

    @property
    def steps(self) -> int:
        return int(self.deck["mstep"]) - self.first_step

    @property
    def stages(self) -> int:
        return STAGES * self.steps

    def steps_that_are_multiples(self, key: str) -> int:
        """How often something happens that the deck asks for every `key` steps."""
        return self.multiples_of(int(self.deck[key]))

    def multiples_of(self, every: int) -> int:
        return int(self.deck["mstep"]) // every - self.first_step // every if every else 0

    @property
    def dt(self) -> float:
        """In R0/v_ti."""
        return float(self.deck["dt"] if "dt" in self.deck else self.deck["tstep"] / self.deck["kappati"])

    @property
    def nonlinear(self) -> bool:
        return bool(self.deck["nonlinear"])

    @property
    def heat_bath(self) -> bool:
        return self.nonlinear and self.deck["fixed_Tprofile"] > 0 and self.deck["heat_bath_rate"] > 0

    @property
    def hybrid_passes(self) -> int:
        """In each stage; 0 with adiabatic electrons."""
        return max(int(self.deck["nhybrid"]), 0)

    @property
    def solves(self) -> int:
        """Of the whole field: once for the ions, and again after each pass of the electrons."""
        return self.stages * (1 + self.hybrid_passes)

    @property
    def kicks(self) -> int:
        """That collisions give an ion in a step. Their rate is in seconds, eV and cm."""
        if self.deck["tauii"] <= 0:
            return 0
        heat, density, charge, mass = (self.deck[key] for key in ("temperature", "edensity0", "qion", "aion"))
        logarithm = 23 - math.log(charge**2.5 * math.sqrt(density) / heat**1.5)
        transit = self.deck["r0"] / (102 * 9580 * math.sqrt(heat / mass))
        rate = density * logarithm * charge**3 / (2.09e7 * heat**1.5 * math.sqrt(mass)) * transit / self.deck["tauii"]
        return max(math.ceil(float(self.dt * rate) / LONGEST_KICK), 0)

    @property
    def distributed(self) -> bool:
        return bool(self.deck["poisson_layout"] == "distributed" and self.domain_ranks > 1)

    @property
    def planes_solved(self) -> float:
        """By the busiest rank of a domain."""
        return self.planes / self.domain_ranks if self.distributed else math.ceil(self.planes / self.domain_ranks)

    @property
    def polynomial(self) -> bool:
        """Whether the solver is the default one, with the chebyshev polynomial."""
        words = str(self.deck["petsc_options"]).lower().split()
        steered = any(word.startswith(STEERING_OPTIONS) and not word.startswith(WATCHING_OPTIONS) for word in words)
        return not (self.assembled or steered)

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
        law: iterations go with the digits asked for, and with a power of the gyroradius in cells."""
        tolerance = self.deck["poisson_rtol"]
        if self.solver == "richardson with chebyshev":  # which starts the polynomial afresh in each iteration
            gain = math.log(math.cosh(self._sweep_gain * self.poisson_degree))
            return math.ceil(-math.log(tolerance) / gain)
        if self.polynomial:
            return math.ceil(math.acosh(1 / tolerance) / self._sweep_gain / self.poisson_degree)
        cells = 1 / math.hypot(*self._cell_sides)
        factor = 1.7 if self.distributed else 0.43  # block Jacobi, or ICC(4) on the whole plane
        return max(-factor * math.log10(tolerance) * math.pow(cells, 2 / 3), 1.0)

    @property
    def _sweep_gain(self) -> float:
        """In e-foldings of the error. The scaled matrix has its spectrum within 1 ± s/(1 + s), where s is the
        largest ratio of a node's stiffness to its mass: on the outboard wall, where B is least."""
        stiffness = (1 + self.deck["a"] * self.deck["a1"]) ** 2 * sum(side**-2 for side in self._cell_sides)
        return math.acosh(1 + 1 / min(stiffness, (WIDEST_SPECTRUM - 1) / 2))

    @property
    def _cell_sides(self) -> tuple[float, float]:
        """Across and along a ring, in units of rho sqrt(2 (1 + tau)/tau)."""
        deck = self.deck
        tau = deck["tite"] / deck["qion"] * (-deck["qelectron"] if self.hybrid_passes else 1)
        across = deck["a"] * (deck["a1"] - deck["a0"]) / deck["mpsi"]
        along = 2 * math.pi * deck["a"] * deck["a1"] / deck["mthetamax"]
        unit = self.gyroradius * math.sqrt(2 * (1 + 1 / tau))
        return across / unit, along / unit


def nodes_of(sizes: Sequence[int]) -> Integers:
    """The node of each rank."""
    return np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)


def read_deck(path: Path, overrides: Sequence[str] = (), program: str = "gyroshift") -> Deck:
    """Reads a run's input.nml as it is. Any other deck, and any override, goes through `gyroshift check`."""
    if path.is_dir():
        path /= "input.nml"
    text = deck_text(path)
    if overrides or not text.startswith(RESOLVED_HEAD):
        text = _resolve(path, overrides, program)
    with reading(path):
        deck = with_defaults(parse_deck(text.partition("\n/\n")[0]))
        if deck["equilibrium"]:
            raise PostError(f"{path} has an equilibrium file, and the model knows only the costs of circles")
        _check_values(deck)
    return deck | {"shifter_algorithms": _added_shifters(program)}


@cache
def _added_shifters(program: str) -> dict[str, str]:
    """Those that the program models as another."""
    if not shutil.which(program):
        return {}
    done = subprocess.run([program, "shifters"], stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    return dict(re.findall(r"^(\S+) .* \(modelled as (\S+)\)$", done.stdout, re.MULTILINE))


def _resolve(path: Path, overrides: Sequence[str], program: str) -> str:
    for override in overrides:
        if "=" not in override:
            raise PostError(f"'{override}' is no override; write key=value")
    if not shutil.which(program):
        raise PostError(f"reading {path} takes the program, and '{program}' is not found; name it with --program")
    done = subprocess.run(
        [program, "check", str(path.absolute()), *overrides],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode or "&input_parameters" not in done.stdout:
        reason = "; ".join(line.removeprefix("gyroshift: error: ") for line in done.stderr.splitlines())
        raise PostError(reason or f"'{program} check' printed no deck, and ended with status {done.returncode}")
    return done.stdout


def _check_values(deck: Deck) -> None:
    """An input.nml may have been edited since the program checked it."""
    for key in OTHER_NUMBER_KEYS + SWITCH_KEYS + IMBALANCE_KEYS + Q_KEYS:
        if isinstance(deck[key], str) or not math.isfinite(deck[key]):
            raise ValueError(f"{key} = {deck[key]} is not a number")
    electrons, collisions = deck["nhybrid"] > 0, deck["tauii"] > 0
    for key in COUNT_KEYS + ("nhybrid", "mecell", "ncycle") * electrons:
        if not isinstance(deck[key], int) or deck[key] < 1:
            raise ValueError(f"{key} = {deck[key]} is not a positive whole number")
    of_physics = ("aelectron",) * electrons + ("edensity0",) * collisions
    for key in (*POSITIVE_KEYS, *of_physics, "dt" if "dt" in deck else "kappati"):
        if not 0 < float(deck[key]) < math.inf:
            raise ValueError(f"{key} = {deck[key]} is not a positive number")
    if electrons and not -math.inf < float(deck["qelectron"]) < 0:
        raise ValueError(f"qelectron = {deck['qelectron']} is not a negative number")
    if deck["poisson_rtol"] >= 1 or deck["a0"] >= deck["a1"]:
        raise ValueError("poisson_rtol must be below 1, and a0 below a1")
    for key in (*TEXT_KEYS, "nmode"):
        if key not in deck:
            raise KeyError(key)
