"""The commands of gyroshift-post: what they print, write and draw."""

import base64
import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import harness
import numpy as np
import pytest
from gyroshift_post import open_run, open_snapshot
from gyroshift_post.benchmarks import open_benchmark
from gyroshift_post.figures.physics import cross_section
from gyroshift_post.summary import open_timing
from gyroshift_post.trace import open_trace
from pytest import approx

TIME = np.linspace(0, 36, 361)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def edit_json(source, target, **changes):
    target.parent.mkdir(exist_ok=True)
    target.write_text(json.dumps(json.loads(source.read_text()) | changes))
    return target


def drop_precision(path):
    """Makes a JSON file one of the first release."""
    document = json.loads(path.read_text())
    del document["precision"]
    path.write_text(json.dumps(document))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_fit_of_a_scan(made_up, post, figures):
    rates = {9: (0.2, -0.9), 5: (0.1, -0.5), 13: (0, -1.3)}
    runs = [made_up(TIME, np.exp((g - 1j * w) * TIME), n=n, name=f"n{n}").path for n, (g, w) in rates.items()]
    out = post("fit", *runs, "--window", 10, 30)
    assert "0.2000 +- 0.0000  -0.9000 +- 0.0000  10.0 to 30.0" in out
    assert "n13: n = 13, m = 18: no clean exponential phase" in out
    rows = read_csv("fit.csv")
    assert [(row["n"], row["clean"]) for row in rows] == [("5", "1"), ("9", "1"), ("13", "0")]
    assert [float(row["omega"]) for row in rows] == approx([-0.5, -0.9, -1.3])
    gamma_by_n, _, _, omega_by_k = figures["fit.png"].axes
    assert gamma_by_n.containers[0][0].get_xydata() == approx(np.array([(5, 0.1), (9, 0.2)]))
    assert omega_by_k.containers[0][0].get_xydata() == approx(np.array([(0.14, -0.5), (0.252, -0.9)]))
    assert "outside the data" in post("fit", *runs, "--window", 40, 50, fails=True)
    assert "does not start before" in post("fit", *runs, "--window", 30, 10, fails=True)


def test_fit_draws_a_curve_for_each_plasma(made_up, post, figures):
    post("fit", *(made_up(TIME, np.exp(k * TIME / 30), name=str(k), kappati=k).path for k in (5, 7)))
    assert [text.get_text() for text in figures["fit.png"].legends[0].get_texts()] == ["kappati=5", "kappati=7"]


def test_fit_keeps_the_precisions_apart(made_up, post, figures):
    kinds = [(5, "single"), (5, None), (7, "mixed"), (7, "single"), (7, "double")]
    runs = [made_up(TIME, np.exp(TIME / n), n=n, name=f"{p}{n}", precision=p, nonlinear=1).path for n, p in kinds]
    table = post("fit", *runs).splitlines()[1:6]
    expected = ["double", "double", "mixed", "single", "single"]
    assert [line.split()[-1] for line in table] == [row["precision"] for row in read_csv("fit.csv")] == expected
    labels = [text.get_text() for text in figures["fit.png"].legends[0].get_texts()]
    assert labels == ["precision=double", "precision=mixed", "precision=single"]
    assert [len(curve[0].get_xydata()) for curve in figures["fit.png"].axes[0].containers] == [2, 1, 2]
    assert "mixed7 (mixed precision)" in figures["chi.png"].axes[0].get_legend().get_texts()[2].get_text()


def test_a_run_has_its_precision_and_is_mixed_once_the_other_program_continues_it(tmp_path, post, figures):
    harness.run(harness.SMOKE, tmp_path, "mstep=2", "msnap=0", "trace=1", single=True)
    assert {reader(tmp_path).precision for reader in (open_run, open_timing, open_trace)} == {"single"}
    post("timeline", ".")
    assert "single precision" in figures["timeline.png"].texts[0].get_text()
    harness.run(harness.SMOKE, tmp_path, "irun=1", "mstep=2", "msnap=0", single=False)
    assert (open_run(tmp_path).precision, open_timing(tmp_path).precision) == ("mixed", "double")
    post("report", ".")
    assert "in mixed precision" in Page(Path("report/report.html")).text
    assert "in double precision" in figures["phases.png"].axes[0].get_title()


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (("compare", harness.SMOKE, "--shifters", "mpi-ms", "--steps", 1, "--rounds", 1), "compare"),
        (("bench", "shift", "markers=200", "steps=1", "rounds=1", "shifters=mpi-ms"), "bench"),
        (("bench", "rate", "seconds=0", "max_bytes=16", "window=2"), "bench"),
    ],
)
def test_plot_names_the_precision(tmp_path, post, figures, arguments, name):
    harness.gyroshift(*arguments, "--out", tmp_path, ranks=2, single=True)
    post("plot", ".")
    assert "single precision" in figures[f"{name}.png"].texts[0].get_text()
    path = tmp_path / f"{name}.json"
    assert open_benchmark(path).precision == "single"
    drop_precision(path)
    assert open_benchmark(path).precision == "double"


def test_fit_of_a_real_nonlinear_run(smoke, post, figures):
    out = post("fit", smoke, "--out", "a/b")
    assert out.count("no clean exponential phase") == 2
    assert "chi_i = " in out
    assert float(read_csv("a/b/fit.csv")[0]["chi_i"]) == approx(open_run(smoke).chi_i[12:].mean())
    assert set(figures) == {"fit.png", "chi.png"}


def test_a_real_linear_mode_is_clean_and_balloons_but_a_stable_one_is_not(tmp_path, post):
    small = ["r0=23.3", "mpsi=24", "mthetamax=224", "mzetamax=8", "nbound=2", "nmode=3", "tstep=0.8", "mstep=500"]
    for kappati in (6.9, 2):
        harness.run(harness.INPUTS / "cyclone-linear.nml", tmp_path / str(kappati), *small, f"kappati={kappati}")
    assert "2: n = 3, m = 4: no clean exponential phase" in post("fit", "6.9", "2")
    unstable, stable = read_csv("fit.csv")
    assert (unstable["clean"], stable["clean"]) == ("1", "0")
    assert float(unstable["omega"]) < 0 < float(unstable["gamma"])
    snapshot = open_snapshot(open_run("6.9").snapshots[-1])
    outboard, inboard = np.abs(snapshot.theta) < np.pi / 4, np.abs(snapshot.theta) > 3 * np.pi / 4
    assert np.mean(snapshot.phi[outboard] ** 2) > 2 * np.mean(snapshot.phi[inboard] ** 2)


def test_a_zonal_run_gets_its_residual(made_up, post, figures):
    response = 0.1 + 0.9 * np.exp(-0.1 * TIME) * np.cos(2.7 * TIME)
    run = made_up(TIME, zonal_gradient=response[:, None], perturbation="zonal", n=0)
    assert "geodesic acoustic frequency 2.70" in post("fit", run.path)
    assert float(read_csv("fit.csv")[0]["residual"]) == approx(0.1, abs=1e-3)
    assert "residual 0.100" in post("fit", run.path, "--window", 10, "inf")
    post("report", run.path)
    assert figures["residual.png"].axes[0].lines[0].get_ydata() == approx(response)


def test_the_report_stands_alone_and_keeps_text_as_text(smoke, tmp_path, post, figures):
    text = r"""<script>"a" & 'b' $\x$ ${deck}"""
    run = shutil.copytree(smoke, tmp_path / text)
    edit_json(smoke / "summary.json", run / "summary.json", provenance={"oversubscribed": False, "command": "<b>"})
    post("report", run)
    page = Page(run / "report" / "report.html")
    names = "cross-section growth chi zonal-flow heat-flux spectrum spectrum-time spectrum-radial profiles noise"
    assert list(figures) == [f"{name}.png" for name in (*names.split(), "entropy", "phases")]
    assert page.links == [
        "data:image/png;base64," + base64.b64encode((run / "report" / name).read_bytes()).decode() for name in figures
    ]
    assert not page.tags & {"script", "b", "link"}
    assert all(words in page.text for words in (text, "<b>", "Complete", "step 24 of 24"))
    post("timeline", run)
    post("fit", run, smoke)
    assert read_csv("fit.csv")[0]["run"] == str(run)


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_the_report_of_a_run_that_is_still_going(made_up, post, rows):
    run = made_up(TIME[:rows], 1e-3, nonlinear=1, mstep=100)
    (run.path / "snapshots").mkdir()
    (run.path / "snapshots" / "step_000002.vtkhdf.part").write_text("half")
    post("report", run.path, "--out", "out")
    page = Page(Path("out/report.html"))
    assert all(words in page.text for words in ("Still going", "No cross-section", "No time by phase"))
    assert len(page.links) == (4 if rows > 1 else 0)


def test_the_cross_section_puts_the_outboard_side_right_and_up_up(smoke):
    snapshot = open_snapshot(open_run(smoke).snapshots[0], plane=5)
    snapshot.phi[:] = np.cos(snapshot.theta - 0.5) * snapshot.radius[snapshot.ring]
    bands = [path for collection in cross_section(snapshot).axes[0].collections for path in collection.get_paths()]
    highest = bands[-1].vertices.mean(axis=0)
    assert highest == approx(0.88 * np.array([np.cos(0.5), np.sin(0.5)]), abs=0.03)


def test_plot_of_compare(tmp_path, post, figures):
    options = ["--shifters", "mpi-ms,mpi-ss", "--steps", 1, "--rounds", 3, "--out", tmp_path / "c"]
    harness.gyroshift("compare", harness.SMOKE, *options, ranks=2)
    source = tmp_path / "c" / "compare.json"
    shifters = json.loads(source.read_text())["shifters"]
    post("plot", "c")
    shift, _, loop = figures["compare.png"].axes
    for axes, key in ((shift, "shift_seconds"), (loop, "loop_seconds")):
        assert [bar.get_width() for bar in axes.patches] == approx([1000 * s[key]["median"] for s in shifters])
    assert [label.get_text() for label in shift.get_yticklabels()] == ["mpi-ms", "mpi-ss"]

    shifters[1]["checksum"] = "0"
    broken = edit_json(source, tmp_path / "d" / "compare.json", completed=False, shifters=shifters)
    out = post("plot", source, broken, "--out", "both")
    assert f"{broken}: the benchmark is unfinished" in out
    assert "the checksums differ" in figures["2-compare.png"].texts[0].get_text()
    assert "the checksums differ" not in figures["1-compare.png"].texts[0].get_text()
    assert "no measurement" in post("plot", edit_json(source, broken, shifters=[]), fails=True)
    assert "damaged: it lacks" in post("plot", edit_json(source, broken, shifters=[{"name": "x"}]), fails=True)


def test_plot_of_a_scan(tmp_path, post, figures):
    keys = ["markers=2000", "steps=2", "rounds=1", "shifters=mpi-ms,mpi-rma", "shift_batch=16,64", "threads=1,2"]
    harness.gyroshift("bench", "shift", *keys, "--out", tmp_path, ranks=2)
    post("plot", "bench.json")
    assert set(figures) == {"bench.png", "bench-batch.png", "bench-threads.png"}
    entries = [entry for entry in json.loads(Path("bench.json").read_text())["shifters"] if entry["name"] == "mpi-rma"]
    times = np.reshape([1000 * entry["shift_seconds"]["median"] for entry in entries], (2, 2))
    for axes, row in zip(figures["bench-batch.png"].axes, times, strict=True):
        assert axes.containers[0][0].get_xydata() == approx(np.column_stack([(16, 64), row]))
    assert figures["bench-threads.png"].axes[0].containers[1][0].get_xydata()[:, 1] == approx(times.min(axis=1))


def test_plot_of_message_rates(tmp_path, post, figures):
    harness.gyroshift("bench", "rate", "seconds=0", "max_bytes=64", "window=2", "--out", tmp_path, ranks=2)
    post("plot", "bench.json")
    methods = json.loads(Path("bench.json").read_text())["methods"]
    _, bandwidth, latency = figures["bench.png"].axes
    for line, method in zip(bandwidth.lines, methods, strict=True):
        assert line.get_ydata() == approx([size["bytes_per_second"] / 1e6 for size in method["sizes"]])
    assert latency.patches[1].get_height() == approx(1e6 * methods[1]["atomic_seconds"])


def test_scaling(smoke, tmp_path, post, figures):
    def run(ranks, markers, seconds, shifter="mpi-ss"):
        changes = {"ranks": ranks, "markers": markers, "loop_seconds": seconds, "shifter": shifter}
        target = tmp_path / "-".join(map(str, changes.values())) / "summary.json"
        return edit_json(smoke / "summary.json", target, **changes).parent

    assert "Strong scaling" in post("scaling", run(4, 1000, 3), run(1, 1000, 6), run(2, 1000, 4))
    assert [float(row["efficiency"]) for row in read_csv("scaling.csv")] == approx([1, 0.75, 0.5])
    assert {"push", "charge"} <= set(figures["scaling-phases.png"].axes[0].get_legend_handles_labels()[1])

    runs = [run(1, 1000, 6), run(4, 4000, 8), run(1, 1000, 5, "mpi-ms"), run(4, 4000, 10, "mpi-ms")]
    assert "Weak scaling" in post("scaling", *runs)
    found = {(row["curve"], row["cores"]): float(row["efficiency"]) for row in read_csv("scaling.csv")}
    assert (found["shifter=mpi-ss", "4"], found["shifter=mpi-ms", "4"]) == approx((0.75, 0.5))

    assert "neither strong" in post("scaling", run(1, 1000, 6), run(2, 5000, 6), fails=True)
    assert "two core counts" in post("scaling", smoke, fails=True)


@pytest.fixture
def variant(smoke, tmp_path):
    """The smoke run's summary and deck, with other ranks, markers and keys."""

    def make(ranks, markers=1000, **keys):
        path = tmp_path / f"variant-{len(list(tmp_path.glob('variant-*')))}"
        edit_json(smoke / "summary.json", path / "summary.json", ranks=ranks, markers=markers, loop_seconds=8 / ranks)
        lines = "".join(f"  {key} = {value!r}\n" for key, value in keys.items())
        (path / "input.nml").write_text((smoke / "input.nml").read_text().replace("\n/\n", f"\n{lines}/\n"))
        return path

    return make


@pytest.mark.parametrize(
    "keys",
    [{"nonlinear": 0}, {"petsc_options": "-pc_type gamg"}, {"tstep": 0.1}, {"dt": 0.1}, {"r0": 30.0}, {"new": 1}],
)
def test_scaling_parts_unlike_runs_and_names_the_key(variant, post, keys):
    ((key, value),) = keys.items()
    out = post("scaling", variant(1), variant(2), variant(4, **keys))
    assert f"Runs that differ in {key} are on separate curves" in out
    first, second, other = (row["curve"] for row in read_csv("scaling.csv"))
    assert first == second != other == f"{key}={value}"
    assert "say nothing about scaling" not in out
    assert "say nothing about scaling" in post("scaling", variant(1), variant(2, **keys))


def test_scaling_keeps_the_precisions_apart(variant, post, figures):
    runs = [variant(ranks) for ranks in (1, 2, 1, 2)]
    drop_precision(runs[0] / "summary.json")
    for run in runs[2:]:
        edit_json(run / "summary.json", run / "summary.json", precision="single", loop_seconds=1)
    out = post("scaling", *runs)
    assert "Runs that differ in precision are on separate curves" in out
    assert "in double and single precision" in figures["scaling.png"].texts[0].get_text()
    rows = read_csv("scaling.csv")
    assert [row["curve"] for row in rows] == 2 * ["precision=double"] + 2 * ["precision=single"]
    assert [row["precision"] for row in rows] == 2 * ["double"] + 2 * ["single"]
    assert [float(row["efficiency"]) for row in rows] == approx([1, 1, 1, 0.5])
    assert "Strong scaling in single precision" in post("scaling", *runs[2:])


def test_scaling_names_the_keys_that_may_differ_along_a_curve(variant, post):
    out = post("scaling", variant(1), variant(2, 2000, micell=4, npartdom=2))
    assert "Weak scaling" in out
    assert "differ in micell, npartdom, which does not part curves" in out
    assert [row["curve"] for row in read_csv("scaling.csv")] == ["", ""]
    assert "differ" not in post("scaling", variant(1), variant(2))
    assert "and differ in micell" in post("scaling", variant(1), variant(2, 5000, micell=10), fails=True)


def test_scaling_does_not_take_a_run_without_its_deck_for_alike(variant, post):
    bare = variant(4)
    (bare / "input.nml").unlink()
    assert f"{bare} has no input.nml" in post("scaling", variant(1), variant(2), bare)
    assert [row["curve"] for row in read_csv("scaling.csv")] == ["", "", "deck=unknown"]
    (bare / "input.nml").write_text("mstep = many")
    assert "mstep = many cannot be read" in post("scaling", variant(1), bare, fails=True)


def test_the_timeline_shows_waiting_apart(smoke, post, figures):
    trace, phases = open_trace(smoke), open_run(smoke).summary["phases"]
    work, waiting = trace.totals(waiting=False), trace.totals(waiting=True)
    assert waiting.sum() > 0
    # Unlike the others, this phase has no part before the trace begins.
    shift = trace.phases.index("shift")
    assert waiting[shift].mean() == approx(1000 * phases["shift"]["waiting"], abs=0.01)
    assert (work + waiting)[shift].mean() == approx(1000 * phases["shift"]["mean"], abs=0.01)

    def boxes():
        return [len(collection.get_paths()) for collection in figures["timeline.png"].axes[0].collections]

    post("timeline", smoke, "--out", ".", "--window", 0, "inf")
    assert (sum(boxes()), boxes()[-1]) == (len(trace.start), trace.waiting.sum())
    post("timeline", smoke, "--out", ".")
    assert 0 < sum(boxes()) < len(trace.start)
    assert "the trace ends at" in post("timeline", smoke, "--window", 1e8, 1e9, fails=True)


def test_one_plasma_is_one_curve_however_it_is_cut(variant, post):
    post("scaling", variant(1), variant(2, nradial_dom=2), variant(4, nradial_dom=4, poisson_layout="distributed"))
    assert [row["curve"] for row in read_csv("scaling.csv")] == ["", "", ""]
