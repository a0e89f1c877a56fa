"""Draws scaling curves from the summaries of several runs: strong if they are of one size, and weak if they have
equally many markers a core. Writes scaling.csv, scaling.png and scaling-phases.png."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..figures import timings
from ..scaling import new_study
from ..summary import Timing, open_timing
from .shared import add_out, print_table, save_csv, save_figure

COLUMNS = ("run", "ranks", "threads", "markers", "s a step", "M marker-steps/s", "efficiency", "curve")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's output directory")
    add_out(parser, "the current directory")


def main(arguments: Namespace) -> None:
    study = new_study([open_timing(path) for path in arguments.runs])
    points = [(t, study.efficiency(label, t), label) for label, curve in study.curves.items() for t in curve]
    print(f"{study.kind.title()} scaling in {study.precision} precision")
    shown = len(COLUMNS) if len(study.curves) > 1 else -1
    print_table(COLUMNS[:shown], [_table_row(*point)[:shown] for point in points])
    for note in study.notes:
        print(note)
    for timing, _, _ in points:
        if timing.oversubscribed:
            print(f"{timing.path}: ranks or threads shared cores")
        for caution in timing.cautions:
            if "oversubscribed" not in caution:
                print(f"{timing.path}: warning: {caution}")
    out = arguments.out or Path()
    phases = list(dict.fromkeys(name for timing, _, _ in points for name in timing.loop_phases))
    save_csv([_csv_row(*point, phases) for point in points], out / "scaling.csv")
    save_figure(timings.scaling(study), out / f"scaling.{arguments.format}")
    save_figure(timings.scaling_by_phase(study), out / f"scaling-phases.{arguments.format}")


def _table_row(timing: Timing, efficiency: float, label: str) -> list[str]:
    counts = [f"{count:,}" for count in (timing.ranks, timing.threads, timing.markers)]
    speeds = [f"{timing.step_seconds:.4g}", f"{timing.rate / 1e6:.4g}", f"{efficiency:.0%}"]
    return [timing.path.resolve().name, *counts, *speeds, label]


def _csv_row(timing: Timing, efficiency: float, label: str, phases: list[str]) -> dict[str, object]:
    return {
        "run": timing.path,
        "curve": label,
        "precision": timing.precision,
        **{name: getattr(timing, name) for name in ("cores", "ranks", "threads", "markers", "step_seconds")},
        "marker_steps_per_second": timing.rate,
        "efficiency": efficiency,
        **{f"{name}_seconds": timing.phase_seconds(name) for name in phases},
    }
