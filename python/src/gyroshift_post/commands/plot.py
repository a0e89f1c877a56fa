"""Plots the results of `gyroshift compare`, `bench shift` and `bench rate`. Each file gives a figure of its own
name, and a scan over shift_batch or threads one more."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from ..benchmarks import Contest, Rates, open_benchmark
from ..errors import PostError
from ..figures import benchmarks
from .shared import add_out, remove_stale, save_figure


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a JSON file of results, or its directory")
    add_out(parser, "beside each file")


def main(arguments: Namespace) -> None:
    paths = list(dict.fromkeys(path for named in arguments.files for path in _files_in(named)))
    results = [open_benchmark(path) for path in paths]
    clash = arguments.out and len({path.stem for path in paths}) < len(paths)
    for place, (path, result) in enumerate(zip(paths, results, strict=True), 1):
        for caution in result.cautions:
            print(f"{path}: {caution}")
        stem = f"{place}-{path.stem}" if clash else path.stem
        out, figures = arguments.out or path.parent, {stem + suffix: figure for suffix, figure in _figures(result)}
        remove_stale(out, (f"{stem}-batch", f"{stem}-threads"), figures)
        for name, figure in figures.items():
            save_figure(figure, out / f"{name}.{arguments.format}")


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [path / name for name in ("compare.json", "bench.json") if (path / name).exists()]
    if not found:
        raise PostError(f"{path} holds no compare.json or bench.json")
    return found


def _figures(result: Contest | Rates) -> Iterator[tuple[str, Figure]]:
    if isinstance(result, Rates):
        yield "", benchmarks.message_rates(result)
        return
    yield "", benchmarks.shifters(result)
    if len(result.batches) > 1:
        yield "-batch", benchmarks.batch_scan(result)
    if len(result.threads) > 1:
        yield "-threads", benchmarks.thread_scan(result)
