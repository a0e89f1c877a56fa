"""`gyroshift-post model` as a user meets it."""

import json
import shutil
import subprocess

import pytest
from gyroshift_post.cli import main
from gyroshift_post.model.machine import NAMED
from harness import INPUTS, PROGRAM, SMOKE, run, steady_rates


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A linear run on one rank, a nonlinear one on two in each precision, and the message rates."""
    folder = tmp_path_factory.mktemp("model")
    short = ("mstep=4", "sort_every=2", "msnap=0", "checkpoint_every=0")
    run(SMOKE, folder / "linear", *short, "nonlinear=0", single=False)
    run(SMOKE, folder / "pair", *short, "micell=6", ranks=2, single=False)
    run(SMOKE, folder / "single", *short, "micell=6", ranks=2, single=True)
    steady_rates(folder / "rate", "max_bytes=4096")
    return folder


@pytest.fixture
def model(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty directory, and returns its output and its errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=":")

    def call(*arguments, status=0):
        assert main(["model", *map(str, arguments)]) == status
        return capsys.readouterr()

    return call


def assert_refused(model, cause, *arguments):
    out, error = model(*arguments, status=2)
    assert not out
    assert error.startswith("gyroshift-post: error: ") and error.count("\n") == 1
    assert cause in error


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_calibrate_then_predict_another_deck(model, files):
    out, warnings = model("calibrate", files / "linear", files / "pair", "--rate", files / "rate")
    assert "wrote machine.json" in out
    assert "cannot separate the terms of charge" in warnings
    request = ("predict", INPUTS / "quickstart.nml", "mstep=8", "--machine", "machine.json", "--ranks", 2)
    prediction = json.loads(model(*request, "--json").out)
    assert (prediction["markers"], prediction["steps"], prediction["ntoroidal"]) == (534976, 8, 2)
    assert prediction["loop_seconds"] == pytest.approx(sum(phase["seconds"] for phase in prediction["phases"].values()))
    assert prediction["phases"]["field"]["communication"] > 0
    table = model(*request).out
    assert f"loop {prediction['loop_seconds']:.4g} s" in table
    assert all(f"\n{phase} " in table for phase in prediction["phases"])


def test_a_machine_has_the_precision_of_its_runs(model, files, tmp_path):
    phases = {}
    for name, precision in (("pair", "double"), ("single", "single")):
        assert f"in {precision} precision" in model("calibrate", files / name, "--rate", files / "rate").out
        assert json.loads((tmp_path / "machine.json").read_text())["precision"] == precision
        request = (files / name, "--machine", "machine.json", "--ranks", 2)
        for out in (model("predict", *request).out, model("scale", *request, "--domains", 2).out):
            assert f"{precision} precision; Poisson with chebyshev" in out
        prediction = json.loads(model("predict", *request, "--json").out)
        assert (prediction["precision"], prediction["preconditioner"]) == (precision, "chebyshev")
        phases[precision] = prediction["phases"]
    single, double = phases["single"], phases["double"]
    assert single["shift"]["bytes"] / double["shift"]["bytes"] == pytest.approx((52 + 32) / (96 + 56))
    assert single["field"]["bytes"] == double["field"]["bytes"] > 0


def test_the_two_precisions_are_not_mixed(model, files, tmp_path):
    cause = f"{files / 'single'} is in single precision and {files / 'linear'} in double"
    assert_refused(model, cause, "calibrate", files / "linear", files / "single", "--rate", files / "rate")
    assert not (tmp_path / "machine.json").exists()
    request = ("--machine", "hopper", "--ranks", 24)
    for action in ("predict", "scale"):
        cause = "is in single precision, but the machine Hopper has the costs of double"
        assert_refused(model, cause, action, files / "single", *request)
    assert "double precision; Poisson with icc" in model("predict", files / "single" / "input.nml", *request).out


def test_a_run_of_the_first_release_calibrates_its_own_solver_in_double(model, files, tmp_path):
    def change(summary):
        del summary["precision"], summary["plan"]
        summary["poisson"]["solver"] = "cg with icc"

    edit(shutil.copytree(files / "linear", tmp_path / "old") / "summary.json", change)
    model("calibrate", "old")
    machine = json.loads((tmp_path / "machine.json").read_text())
    assert (machine["precision"], set(machine["costs"]["poisson"])) == ("double", {"node", "uncached"})
    assert "double precision; Poisson with icc" in model("predict", "old", "--machine", "machine.json").out


def test_a_run_s_own_deck_needs_no_program(model, files):
    request = ("--machine", "hopper", "--ranks", 2, "--json")
    direct = model("predict", files / "pair", *request, "--program", "absent").out
    assert direct == model("predict", files / "pair" / "input.nml", "seed=1", *request).out


def test_rates_across_nodes_add_up_over_a_node_s_ranks(model, files, tmp_path):
    def change(bench):
        bench["pairs"], bench["provenance"]["ranks_per_node"] = "across", 4
        del bench["senders_per_node"]  # as in the first release
        bench["methods"][0]["latency_seconds"] = 3e-6
        for size in bench["methods"][0]["sizes"]:
            size.update(messages_per_second=4e6, bytes_per_second=2e9)

    edit(shutil.copytree(files / "rate", tmp_path / "across") / "bench.json", change)
    model("calibrate", files / "linear", "--rate", "across")
    link = json.loads((tmp_path / "machine.json").read_text())["across"]
    assert link["latency"] == 3e-6
    assert link["methods"]["mpi-send"] == {"overhead": 5e-7, "bandwidth": 4e9, "atomic": 0}


@pytest.mark.skipif(subprocess.run(["pkg-config", "simgrid"]).returncode != 0, reason="no SimGrid")
@pytest.mark.parametrize("machine", ["hopper", "lumi-c"])
def test_a_simulation_has_the_fields_of_a_prediction(model, machine):
    request = (INPUTS / "gts-production.nml", "--machine", machine, "--ranks", 128, "--threads", 4)
    analytic, simulated = (json.loads(model(action, *request, "--json").out) for action in ("predict", "simulate"))
    assert analytic.keys() <= simulated.keys()
    assert analytic["phases"]["shift"].keys() == simulated["phases"]["shift"].keys()
    assert simulated["loop_seconds"] == pytest.approx(analytic["loop_seconds"], rel=0.05)
    table = model("simulate", *request, "--imbalance", 0.1).out
    assert table.startswith("Prediction for") and "imbalance 10.0%" in table


def test_without_simgrid_only_the_simulation_is_refused(model, files, monkeypatch, tmp_path):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    monkeypatch.delenv("PKG_CONFIG_PATH", raising=False)
    request = (files / "pair", "--machine", "hopper", "--ranks", 2)
    assert_refused(model, "install libsimgrid-dev", "simulate", *request)
    assert model("predict", *request).out.startswith("Prediction for Hopper")


def test_weak_scaling_on_hopper(model, tmp_path):
    out, _ = model(
        *("scale", INPUTS / "gts-production.nml", "--machine", "hopper", "--threads", 6, "--ranks", 2048, 256),
        *("--shifters", "mpi-ms", "caf-atom", "--mark", 2048, 10, r"a $\label$", "--out", "curves.png"),
    )
    header, *rows = (line.split() for line in out.splitlines()[1:6])
    seconds = {(row[0], row[1]): dict(zip(header[2:11], map(float, row[2:11]), strict=True)) for row in rows}
    small, large = seconds["mpi-ms", "256"], seconds["mpi-ms", "2,048"]
    assert large["push"] == pytest.approx(small["push"], rel=0.01)
    assert large["shift"] > small["shift"]
    assert seconds["caf-atom", "2,048"]["shift"] < large["shift"]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("a rank count of 5 does not fit", "--ranks 5"),
        ("unknown key 'micel'", "micel=3 mpsi=-1"),
        ("'micell' is no override", "micell"),
        ("no time loop", "mstep=0"),
        ("24 cores, too few", "--threads 25"),
        ("24 cores, too few", "--ranks 8 --threads 6 --ranks-per-node 8"),
        ("Hopper has 6392", "npartdom=2000 --ranks 48000 --threads 6"),
        ("past the model's limit", "npartdom=1000000 --ranks 24000000"),
        ("'absent' is not found", "mstep=1 --program absent"),
        ("neither a file nor one of: hopper", "--machine jaguar"),
        ("the nodes have 3 ranks in all", "--ranks 4 --ranks-per-node 1,2"),
        ("cannot read absent", "--rate absent"),
    ],
)
def test_a_bad_request(model, files, cause, arguments):
    assert_refused(model, cause, "predict", "--machine", "hopper", files / "pair", *arguments.split())


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("no multiple of the 24 domains", "--ranks 100"),
        ("does not know the shifter 'pigeon'", "--ranks 24 --shifters pigeon"),
        ("--mark takes", "--ranks 24 --mark 24 soon label"),
    ],
)
def test_a_bad_study(model, files, cause, arguments):
    assert_refused(model, cause, "scale", files / "pair", "--machine", "hopper", *arguments.split())


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("lacks 'costs'", lambda machine: machine.pop("costs")),
        ("'slowdwn' is none of", lambda machine: machine.update(slowdwn=2)),
        ('precision is "mixed"', lambda machine: machine.update(precision="mixed")),
        ("marker is -1,", lambda machine: machine["costs"]["push"].update(marker=-1)),
        ('latency is "fast"', lambda machine: machine["across"].update(latency="fast")),
        ("bandwidth is 0,", lambda machine: machine["within"]["methods"]["mpi-send"].update(bandwidth=0)),
        ("do not fit a torus", lambda machine: machine["torus"].update(shape=[2, 2, 2])),
        ("for each dimension", lambda machine: machine["torus"].update(shape=[80, 80])),
        ("both torus and fat_tree", lambda machine: machine.update(fat_tree=machine["torus"])),
        ("two sizes and two bandwidths", lambda machine: machine.update(dragonfly=machine.pop("torus"))),
        ("it is a gyroshift summary file", lambda machine: machine.update(content="gyroshift summary")),
        ("pairs=across", lambda machine: machine.pop("across")),
        ("no figures for mpi-send", lambda machine: machine["within"]["methods"].pop("mpi-send")),
        ("a run that has several domains", lambda machine: machine["costs"].pop("shift")),
    ],
)
def test_a_bad_machine(model, files, tmp_path, cause, change):
    edit(shutil.copyfile(NAMED / "hopper.json", tmp_path / "bad.json"), change)
    assert_refused(model, cause, "predict", files / "pair", "--machine", "bad.json", "--ranks", 8, "--threads", 6)


@pytest.mark.parametrize(
    ("cause", "before", "after"),
    [
        ("input.nml beside it makes", "micell = 2", "micell = 3"),
        ("mpsi = 0", "mpsi = 16", "mpsi = 0"),
        ("poisson_rtol = 2", "\n/\n", "\n  poisson_rtol = 2.0\n/\n"),
        ("ndiag", "ndiag = 2", "ndiag = 'often'"),
        ("injected imbalance", "imbalance_seconds = 0.0", "imbalance_seconds = 0.1"),
    ],
)
def test_a_bad_calibration_run(model, files, tmp_path, cause, before, after):
    deck = shutil.copytree(files / "linear", tmp_path / "run") / "input.nml"
    deck.write_text(deck.read_text().replace(before, after))
    assert_refused(model, cause, "calibrate", "run")
    assert not (tmp_path / "machine.json").exists()


def test_calibration_names_what_it_lacks(model, files, tmp_path):
    assert_refused(model, "holds no summary.json", "calibrate", tmp_path)
    assert_refused(model, "bench rate pairs=within", "calibrate", files / "pair")
    summary = files / "pair" / "summary.json"
    assert_refused(model, "not a gyroshift bench rate file", "calibrate", files / "pair", "--rate", summary)
