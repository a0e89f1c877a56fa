"""The growth rate and frequency of a linear deck at infinite resolution, from runs that each refine one thing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .deck import scaled
from .growth import ModeFit

AS_GIVEN, MARKERS = "as-given", "markers"
ORDER_TWO = 4 / 3  # halving a step removes three quarters of its error


@dataclass(frozen=True)
class Converged:
    value: float
    error: float
    changes: dict[str, float]  # what each refinement, taken to its limit, adds to the value of the deck as given

    @property
    def largest(self) -> str:
        return max(self.changes, key=lambda name: abs(self.changes[name]))


def refinements(deck: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The overrides of each run, by the name of what it refines."""

    def doubled(*keys: str) -> dict[str, Any]:
        return scaled(deck, keys, 2)

    step = "dt" if "dt" in deck else "tstep"
    runs = {
        AS_GIVEN: {},
        "mpsi": doubled("mpsi", "nbound"),
        "mthetamax": doubled("mthetamax"),
        "mzetamax": doubled("mzetamax"),
        step: {step: deck[step] / 2} | doubled("mstep", "ndiag"),
        MARKERS: doubled("micell", "impurity_micell", *["mecell"] * (deck["nhybrid"] > 0)),
    }
    return runs | ({"nhybrid": {"nhybrid": deck["nhybrid"] + 1}} if deck["nhybrid"] > 0 else {})


def extrapolate(fits: Mapping[str, ModeFit], quantity: str) -> Converged:
    """Of "gamma" or "omega". Each refinement of the grid has twice the markers, so it is measured from the run that has
    only those. The error is as large as the changes themselves, since one refinement cannot confirm their order."""
    values = {name: float(getattr(fit, quantity)) for name, fit in fits.items()}
    changes = {}
    for name in values.keys() - {AS_GIVEN}:
        start = values[MARKERS if name in ("mpsi", "mthetamax", "mzetamax") else AS_GIVEN]
        changes[name] = (values[name] - start) * (1 if name in (MARKERS, "nhybrid") else ORDER_TWO)
    changes = {name: changes[name] for name in values if name != AS_GIVEN}
    of_fits = max(getattr(fit, f"{quantity}_error") for fit in fits.values())
    return Converged(values[AS_GIVEN] + sum(changes.values()), math.hypot(of_fits, *changes.values()), changes)
