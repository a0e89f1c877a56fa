"""Fits the growth rate and frequency of every mode of each run. A nonlinear run also gets its time-averaged chi_i,
and with --units si its heat flows in MW; one that starts from a zonal flow gets its residual. Runs that differ only in
their seed get a common mean. Writes fit.csv, fit.png, chi.png for nonlinear runs, and with --against scan.png."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ..deck import group_by_settings
from ..errors import PostError
from ..figures.physics import diffusivity
from ..figures.scans import against_key, spectrum
from ..findings import MODE_COLUMNS, Findings, examine
from ..run import Run, open_run
from ..scan import Scan, scan_against, settings_of, value_of
from ..series import Window
from ..species import PREFIXES
from .shared import (
    add_out,
    add_units,
    add_window,
    print_table,
    remove_stale,
    save_csv,
    save_figure,
    save_picture,
    window_of,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's output directory")
    parser.add_argument("--against", metavar="KEY", help="plot gamma, omega or the mean chi_i against this key")
    add_window(parser, "the times to use, in R0/v_ti; END may be inf (default: chosen for each measurement)")
    add_units(parser)
    add_out(parser, "the current directory")


def main(arguments: Namespace) -> None:
    window, key = window_of(arguments), arguments.against
    runs = sorted(map(open_run, arguments.runs), key=lambda run: (run.precision, run.mode_n.tolist()))
    if window:
        _check_overlap(runs, window)
    findings = [examine(run, window, arguments.units) for run in runs]
    shown, units = [_in_its_units(found) for found in findings], findings[0].units
    table, scan = [row for found in shown for row in _csv_rows(found, key)], scan_against(shown, key)

    rows = [[found.run.name, *row, found.run.precision] for found in findings for row in found.mode_rows()]
    print_table(("run", *MODE_COLUMNS, "precision"), rows)
    print(f"Rates are in {units.rate.text} and times in {units.time.text}; a mode varies as exp(gamma t - i omega t).")
    for found in findings:
        for note in (*found.notes, *(f"warning: {caution}" for caution in found.cautions)):
            print(f"{found.run.name}: {note}")
    _print_scan(scan)

    out, ending = arguments.out or Path(), arguments.format
    turbulent = [found for found in findings if found.chi]
    if (out / "fit.csv").exists():  # otherwise files of these names are the user's own
        remove_stale(out, ("chi", "scan"), ["chi"] * bool(turbulent) + ["scan"] * bool(key and scan.points))
    save_csv(table, out / "fit.csv")
    curves = group_by_settings((settings_of(found.run), fit) for found in shown for fit in found.fits)
    save_figure(spectrum(curves, units), out / f"fit.{ending}")
    if turbulent:
        save_picture(diffusivity(turbulent), out / f"chi.{ending}", units)
    if key and scan.points:
        save_picture(against_key(scan, units), out / f"scan.{ending}", units)
    elif key:
        print(f"nothing to plot against {key}: no linear run has a fit, and no other a mean chi_i")
    elif any(point.runs > 1 for point in scan.points):
        save_csv([row | {"units": units.name} for row in scan.rows()], out / "scan.csv")


def _check_overlap(runs: list[Run], window: Window) -> None:
    start, end = min(run.time[0] if len(run.time) else 0 for run in runs), max(run.time.max(initial=0) for run in runs)
    if window[0] >= end or window[1] <= start:
        raise PostError(f"the window {window[0]:g} to {window[1]:g} lies outside the data, t = {start:g} to {end:g}")


def _in_its_units(found: Findings) -> Findings:
    """With the measurements converted."""
    time, rate, per_chi = found.units.time.factor, found.units.rate.factor, found.units.chi.factor
    shown = replace(found, fits=[])
    for fit in found.fits:
        rates = {name: getattr(fit, name) * rate for name in ("gamma", "gamma_error", "omega", "omega_error")}
        shown.fits.append(replace(fit, window=(fit.window[0] * time, fit.window[1] * time), **rates))
    if chi := found.chi:
        sizes = {name: getattr(chi, name) * per_chi for name in ("mean", "error", "peak")}
        shown.chi = replace(chi, window=(chi.window[0] * time, chi.window[1] * time), **sizes)
    if found.residual:
        shown.residual = replace(found.residual, frequency=found.residual.frequency * rate)
    return shown


def _print_scan(scan: Scan) -> None:
    """Without a key, only the ensembles are news."""
    if points := [point for point in scan.points if scan.key or point.runs > 1]:
        rows = [
            [
                p.quantity + " ?" * (not p.sound),
                _short(p.place),
                f"{p.value:.4g} +- {p.error:.2g}",
                str(p.runs),
                p.curve,
            ]
            for p in points
        ]
        print_table(("quantity", scan.key, "mean", "seeds", "curve" * any(point.curve for point in points)), rows)
        if any(not point.sound for point in points):
            print("? marks a fit that is not clean, or a chi_i that is still rising or whose run has a warning")
        for note in scan.notes:
            print(note)


def _short(place: float | str) -> str:
    return f"{place:g}" if isinstance(place, float) else str(place)


def _csv_rows(found: Findings, key: str | None) -> list[dict[str, object]]:
    of_run: dict[str, object] = {"precision": found.run.precision}
    if chi := found.chi:
        of_run.update(chi_i=chi.mean, chi_i_error=chi.error, chi_i_peak=chi.peak)
        of_run.update(chi_t_start=chi.window[0], chi_t_end=chi.window[1], chi_i_rising=int(chi.rising))
    for flow in found.flows:
        prefix = PREFIXES[flow.species]
        of_run |= {f"{prefix}heat_flow_MW": flow.heat, f"{prefix}heat_flow_MW_error": flow.heat_error}
        of_run |= {f"{prefix}particle_flow": flow.particles, f"{prefix}particle_flow_error": flow.particles_error}
    if residual := found.residual:
        of_run.update(residual=residual.residual, gam_frequency=residual.frequency, zonal_caution=residual.caution)
    if found.units.name != "own":
        of_run.update(units=found.units.name)
    if found.cautions:
        of_run.update(cautions=" | ".join(found.cautions))
    rows = []
    for fit in found.fits:
        row: dict[str, object] = {"run": found.run.path} | ({key: value_of(key, found.run, fit)} if key else {})
        for name in ("n", "m", "k_theta_rho", "gamma", "gamma_error", "omega", "omega_error"):
            row[name] = getattr(fit, name)
        row.update(t_start=fit.window[0], t_end=fit.window[1], clean=int(fit.clean), reason=fit.reason)
        rows.append(row | of_run)
    return rows
