"""Profiles with known values: as the program's own file, as input.gacode, and as a p-file."""

import numpy as np
from equilibria import B0, R0, Solovev
from gyroshift_post import Discharge, Population
from harness import INPUTS

ANALYTIC = INPUTS / "profiles.h5"


def shape(x, kappa, a=0.36):
    """Its gradient is kappa at x = r/a = 1/2."""
    return np.exp(-kappa * 0.3 * a * np.tanh((x - 0.5) / 0.3))


def discharge(path, kappan=2.23, kappat=6.96, carbon=0.0, electrons=2500):
    """Of hydrogen, with 2500 eV and 4.6e19/m^3 at mid radius."""
    x = np.linspace(0, 1, 129)
    n, t = 4.6e19 * shape(x, kappan), shape(x, kappat)
    ions = [Population("H", 1, 1, n, 2500 * t)]
    ions += [Population("C", 12, 6, carbon * 4.6e19 * shape(x, -kappan), 2000 * t**0.5)] * bool(carbon)
    Discharge(x, Population("e", 0, -1, n, electrons * t), ions).save(path)
    return path


class Measurement:
    """Deuterium and carbon in Solov'ev's equilibrium. All is exponential in x = r/a."""

    def __init__(self, rows=41):
        plasma = Solovev()
        self.psi = np.linspace(0, 1, rows) ** 2
        fine = np.linspace(0, 1, 2001)
        q = plasma.q(fine * plasma.boundary)
        flux = np.append(0, np.cumsum(q[1:] + q[:-1]) / 2) * plasma.boundary / 2000
        self.x = np.sqrt(np.interp(self.psi, fine, flux) / flux[-1])
        self.a, self.q, self.flux = np.sqrt(2 * flux[-1]), np.interp(self.psi, fine, q), flux[-1] * B0 * R0**2
        self.ne, self.nc = 4 * np.exp(-self.x), 0.08 * np.exp(-0.5 * self.x)  # in 10^19/m^3
        self.te, self.ti = 9 * np.exp(-3 * self.x), 8 * np.exp(-2.5 * self.x)  # in keV
        self.nd, self.rotation = self.ne - 6 * self.nc, 5e4 * (1 - self.x)

    def gacode(self, path, ions=None):
        """Each ion is (name, type, mass, charge, density)."""
        ions = ions or [("D", "[therm]", 2, 1, self.nd), ("C", "[therm]", 12, 6, self.nc)]
        names, kinds, masses, charges, densities = zip(*ions, strict=True)
        lists = {"nexp": [len(self.x)], "nion": [len(ions)], "name": names, "type": kinds, "mass": masses}
        lists |= {"z": charges, "torfluxa | Wb/radian": [-self.flux]}
        tables = {"rho | -": [self.x], "q | -": [-self.q], "w0 | rad/s": [self.rotation], "ne | 10^19/m^3": [self.ne]}
        tables |= {"ni | 10^19/m^3": densities, "te | keV": [self.te], "ti | keV": [self.ti] * len(ions)}
        lines = ["#  *original : today", "#"]
        for name, values in lists.items():
            lines += [f"# {name}", " ".join(map(str, values))]
        for name, columns in tables.items():
            rows = enumerate(np.transpose(columns), 1)
            lines += [f"# {name}", *(f"{i:3}" + "".join(f"{value:15.7E}" for value in row) for i, row in rows)]
        path.write_text("\n".join([*lines, ""]))
        return path

    def p_file(self, path, species=True, beam=0.0):
        blocks = {"ne(10^20/m^3)": self.ne / 10, "te(KeV)": self.te, "ni(10^20/m^3)": self.nd / 10 - beam}
        blocks |= {"ti(KeV)": self.ti, "omgeb(kRad/s)": self.rotation / 1e3}
        if beam:
            blocks |= {"nb(10^20/m^3)": beam + 0 * self.x, "pb(KPa)": 5 + 0 * self.x}
        if species:
            blocks["nz1(10^20/m^3)"] = self.nc / 10
        lines = []
        for name, values in blocks.items():
            lines.append(f"{len(values)} psinorm {name} d{name.partition('(')[0]}/dpsiN")
            lines += [f" {psi:.8f}   {value:.8f}   0.000000" for psi, value in zip(self.psi, values, strict=True)]
        lines += ["3 N Z A of ION SPECIES", " 6.0 6.0 12.0", " 1.0 1.0 2.0", " 1.0 1.0 2.0"] * species
        path.write_text("\n".join([*lines, ""]))
        return path
