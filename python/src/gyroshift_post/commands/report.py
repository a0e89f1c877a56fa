"""Writes report.html, one page that needs no other file, and its pictures with their numbers. The run may still be
going."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path

from ..errors import PostError
from ..figures import markers, physics, timings
from ..figures.profiles import profiles
from ..figures.style import Picture
from ..findings import MODE_COLUMNS, Findings, examine
from ..noise import entropy_balance, estimate_noise
from ..profiles import radial_profiles
from ..run import Run, open_run
from ..series import Window
from ..snapshot import open_snapshot
from ..spectra import toroidal_spectrum
from ..summary import open_timing
from ..units import Units
from . import spectrum, tracers
from .page import bullets, element, folded, picture, save_page, table
from .shared import add_out, add_run, add_units, add_window, remove_stale, save_figure, save_picture, window_of

PICTURES = (
    *("cross-section", "growth", "chi", "zonal-flow", "heat-flux", "residual", "spectrum", "spectrum-time"),
    *("spectrum-radial", "harmonics", "field-line", "profiles", "noise", "entropy", "orbits", "phases"),
)
SUMMARY_KEYS = (
    "precision",
    "markers",
    "electrons",
    "steps",
    "ranks",
    "threads",
    "nradial_dom",
    "shifter",
    "loop_seconds",
    "marker_steps_per_second",
    "checksum",
    "slowest_node",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_window(parser, "the times to fit and average over, in R0/v_ti (default: as for fit)")
    add_units(parser)
    add_out(parser, "RUN/report")


def main(arguments: Namespace) -> None:
    run, window = open_run(arguments.run), window_of(arguments)
    found = examine(run, window, arguments.units)
    units, out = found.units, arguments.out or run.path / "report"
    drawn = dict(_pictures(found, window))
    out.mkdir(parents=True, exist_ok=True)
    remove_stale(out, PICTURES, (name for name, one in drawn.items() if isinstance(one, Picture)))
    pictures = [_html(one, out / f"{name}.{arguments.format}", units) for name, one in drawn.items()]
    summary = run.summary or {}
    provenance = summary.get("provenance")
    convention = f"Rates are in {units.rate.text} and times in {units.time.text}. A mode varies as exp(γt − iωt)."
    parts = [element("p", _status(run))]
    for caution in found.cautions:
        print("warning:", caution)
        parts.append(f'<p class="warning">Warning: {escape(caution)}.</p>')
    parts += [
        *('<div class="pictures">', *pictures, "</div>"),
        *(element("h2", "Measurements"), element("p", convention)),
        *(table(MODE_COLUMNS, found.mode_rows()), bullets(found.notes)),
        folded("Summary", {key: summary[key] for key in SUMMARY_KEYS if key in summary}),
        folded("Deck", run.deck),
        folded("Provenance", provenance if isinstance(provenance, dict) else {}),
    ]
    save_page(run.name, parts, out / "report.html")


def _pictures(found: Findings, window: Window | None) -> Iterator[tuple[str, Picture | str]]:
    """Each picture's name, and the picture or the reason why there is none."""
    run, units = found.run, found.units
    if snapshots := run.snapshots:
        yield "cross-section", physics.cross_section(open_snapshot(snapshots[-1], plane=0), units)
    else:
        yield "cross-section", "No cross-section: the run has written no snapshot."
    if len(run.time) < 2:
        yield "growth", "No time series yet: the history has fewer than two rows."
    else:
        yield "growth", physics.growth(run, found.fits, units)
        if run.nonlinear:  # a linear run's fluxes grow without bound from an arbitrary amplitude
            yield "chi", physics.diffusivity([found])
        if run.nonlinear or run.deck["perturbation"] == "zonal":
            yield "zonal-flow", physics.zonal_flow(run, units)
        if run.nonlinear:
            yield "heat-flux", physics.heat_flux(run, units)
        if found.residual:
            yield "residual", physics.zonal_response(run, found.residual, units)
        yield from _turbulence(run, window, units)
    if run.summary and run.summary.get("steps"):
        timing = open_timing(run.path)
        seconds = [{"phase": name, "seconds_a_step": timing.phase_seconds(name)} for name in timing.loop_phases]
        yield "phases", timings.time_by_phase(timing).with_numbers(seconds)
    else:
        yield "phases", "No time by phase: it is known once a run has taken its steps and ended."


def _turbulence(run: Run, window: Window | None, units: Units) -> Iterator[tuple[str, Picture | str]]:
    """What `spectrum`, `profiles`, `noise` and `tracers` draw, as far as this run has it."""
    groups: dict[str, Callable[[], Iterable[tuple[str, Picture]]]] = {
        "spectrum": lambda: spectrum.from_history(toroidal_spectrum(run, window), units),
        "spectrum-radial": lambda: spectrum.from_snapshot(run, units) if run.snapshots else [],
        "profiles": lambda: (
            [("profiles", profiles(radial_profiles(run, window, units.name == "si"), units))] if run.nonlinear else []
        ),
        "noise": lambda: [("noise", markers.signal_and_noise(estimate_noise(run, window), units))],
        "entropy": lambda: [("entropy", markers.entropy(entropy_balance(run), units))],
        "orbits": lambda: [("orbits", tracers.picture_of(run, units))] if (run.path / "tracers.h5").exists() else [],
    }
    for name, pictures in groups.items():
        try:
            yield from pictures()
        except PostError as error:
            yield name, f"No {name}: {error}."


def _html(drawn: Picture | str, path: Path, units: Units) -> str:
    """Saves a picture, and returns the HTML that holds it. The page always has the PNG."""
    if isinstance(drawn, str):
        return f'<p class="absent">{escape(drawn)}</p>'
    save_picture(drawn, path, units)
    if path.suffix != ".png":
        save_figure(drawn, path.with_suffix(".png"))
    return picture(path.with_suffix(".png").read_bytes(), drawn.axes[0].get_title().split(" at ")[0])


def _status(run: Run) -> str:
    reached = f"step {run.step.max(initial=0)} of {run.deck['mstep']}, t = {run.time.max(initial=0):.4g} R0/v_ti"
    reached += f", in {run.precision} precision"
    if run.parent:
        reached += f", as a branch of {run.parent}"
    if run.summary is None:
        return f"Still going, or killed. The history reaches {reached}."
    if isinstance(verdict := run.summary.get("verification"), dict):
        reached += f". Verdict: {verdict.get('status')}: {verdict.get('reason')}"
    if not run.summary.get("completed"):
        return f"Stopped early by {run.summary.get('stopped_by')}. The history reaches {reached}."
    return f"Complete. The history reaches {reached}."
