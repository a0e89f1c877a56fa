"""The ions and any electrons: how many there are, and how often they are pushed, deposited and sorted."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .case import Case


@dataclass(frozen=True)
class Species:
    count: int  # of its markers on all ranks
    steps: int  # of its midpoint rule in the whole run; each has two pushes and two shifts
    deposits: int
    sorts: int
    dt: float  # of one of its steps
    speed: float = 1  # thermal, in v_ti
    drift: float = 1  # its temperature over its charge, in those of the ions
    electrons: bool = False
    trapped: bool = False  # only those are loaded

    def phase(self, name: str) -> str:
        """Its own push, shift or charge."""
        return f"{name}_electrons" if self.electrons else name


def ions_of(case: Case) -> Species:
    return Species(case.all_markers, case.steps, case.stages, case.steps_that_are_multiples("sort_every"), case.dt)


def electrons_of(case: Case) -> Species:
    """Each pass takes them from the start of the step to its middle in the first stage, and to its end in the second.
    With adiabatic electrons all counts are zero."""
    if not case.hybrid_passes:
        return Species(0, 0, 0, 0, case.dt, electrons=True)
    deck = case.deck
    substeps = 3 * deck["ncycle"] * case.hybrid_passes
    share = _trapped_share(*case.walls, deck["umax"]) if deck["etrap"] == 1 else 1
    of_a_plane = share * deck["mecell"] * (case.plane_nodes + 1)
    return Species(
        count=max(math.floor(of_a_plane + 0.5), 1) * deck["mzetamax"],
        steps=substeps * case.steps,
        deposits=case.hybrid_passes * case.stages,
        sorts=case.multiples_of(math.ceil(deck["sort_every"] / substeps)),
        dt=case.dt / (2 * deck["ncycle"]),
        speed=math.sqrt(deck["aion"] / (deck["aelectron"] * deck["tite"])),
        drift=deck["qion"] / (deck["qelectron"] * deck["tite"]),
        electrons=True,
        trapped=deck["etrap"] == 1,
    )


def species_of(case: Case) -> list[Species]:
    return [species for species in (ions_of(case), electrons_of(case)) if species.count]


@lru_cache(maxsize=16)
def _trapped_share(inner: float, outer: float, cutoff: float) -> float:
    """By the same midpoint rule as src/markers/species.f90, since the count must be the program's."""
    middles = (np.arange(64) + 0.5) / 64
    radius = np.sqrt(inner**2 + middles * (outer**2 - inner**2))[:, None]
    major_radius = 1 + radius * np.cos(np.pi * middles)
    volume = major_radius**2 / (1 + radius**2 / 2)
    root_y, most = middles * min(cutoff, 4), cutoff / math.sqrt(2)
    maxwellian = root_y * np.exp(-(root_y**2))
    fastest = np.minimum(np.sqrt(major_radius / (1 - radius) - 1)[..., None] * root_y, most)
    trapped = np.vectorize(math.erf)(fastest) @ maxwellian
    return float((volume * trapped).sum() / (volume.sum() * maxwellian.sum() * math.erf(most)))
