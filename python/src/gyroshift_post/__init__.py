"""Reads and analyses the output of gyroshift. Times are in R0/v_ti and rates in v_ti/R0."""

from .discharge import Discharge, Population
from .equilibrium.table import Equilibrium, open_equilibrium
from .errors import PostError
from .findings import examine
from .flows import Flow, mean_flows
from .growth import ModeFit, fit_mode
from .noise import EntropyBalance, Noise, entropy_balance, estimate_noise
from .profiles import Profiles, radial_profiles
from .run import Run, open_run
from .scan import Scan, scan_against
from .snapshot import Snapshot, open_snapshot
from .spectra import ModeStructure, RadialSpectrum, Spectrum, mode_structure, radial_spectrum, toroidal_spectrum
from .tracers import Tracers, open_tracers
from .transport import MeanChi, mean_chi
from .units import Units, units_of
from .zonal import Residual, measure_residual

__version__ = "2.0.0"
__all__ = [
    "Discharge",
    "EntropyBalance",
    "Equilibrium",
    "Flow",
    "MeanChi",
    "ModeFit",
    "ModeStructure",
    "Noise",
    "Population",
    "PostError",
    "Profiles",
    "RadialSpectrum",
    "Residual",
    "Run",
    "Scan",
    "Snapshot",
    "Spectrum",
    "Tracers",
    "Units",
    "entropy_balance",
    "estimate_noise",
    "examine",
    "fit_mode",
    "mean_chi",
    "mean_flows",
    "measure_residual",
    "mode_structure",
    "open_equilibrium",
    "open_run",
    "open_snapshot",
    "open_tracers",
    "radial_profiles",
    "radial_spectrum",
    "scan_against",
    "toroidal_spectrum",
    "units_of",
]
