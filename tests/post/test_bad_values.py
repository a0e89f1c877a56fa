"""Whatever one value of a file is changed to, a command either works or refuses the file in one line.

Every change goes through its reader. Pictures are slow, so only a seeded sample of those that a reader accepts, and
that change what it returns, go on through the command, which renders the pictures that come from the changed file.
"""

import contextlib
import json
import math
import pickle
import random
import shutil

import h5py
import harness
import numpy as np
import pytest
from gyroshift_post import PostError, cli, open_run, open_snapshot
from gyroshift_post.benchmarks import open_benchmark
from gyroshift_post.model.calibrate import read_measurement
from gyroshift_post.model.machine import NAMED, read_machine
from gyroshift_post.summary import open_timing
from gyroshift_post.trace import open_trace
from matplotlib.figure import Figure

SAMPLE = 3
ABSENT = "(absent)"
JSON_VALUES = (
    ABSENT,
    None,
    True,
    "$\\x$\ud800",
    [],
    {},
    0,
    -1,
    0.5,
    1e-320,
    1e29,
    1e308,
    2**61,
    10**400,
    math.nan,
    math.inf,
)
NUMBERS = (0, -1, 1e-320, 1e29, 1e200, 1.7e308, math.nan, math.inf)
SNAPSHOT = "snapshots/step_000024.vtkhdf"
NOT_FROM_THE_HISTORY = {"cross-section.png": SNAPSHOT, "phases.png": "summary.json"}  # of the report's pictures


@pytest.fixture(scope="module")
def originals(smoke, tmp_path_factory):
    folder = shutil.copytree(smoke, tmp_path_factory.mktemp("originals") / "files")
    harness.run(harness.SMOKE, folder / "alone", "mstep=24", "ndiag=1", "msnap=0", "trace=1", "trace_events=100")
    harness.run(harness.SMOKE, folder / "zonal", "perturbation=zonal", "mzetamax=2", "nmode=0", "msnap=0")
    scan = ("markers=200", "steps=1", "rounds=1", "shifters=mpi-rma", "shift_batch=16,64", "threads=1,2")
    harness.gyroshift("bench", "shift", *scan, "--out", folder / "shift", ranks=2)
    harness.steady_rates(folder / "rate", "max_bytes=16")
    shutil.copy(NAMED / "hopper.json", folder)
    return folder


def places(value, path=()):
    """Of a list only the last item is visited, and of the phases only the push."""
    if isinstance(value, dict):
        keys = ["push"] if path[-1:] == ("phases",) else list(value)
    else:
        keys = [len(value) - 1] if isinstance(value, list) and value else []
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def json_changes(path):
    original = path.read_text()

    def change(place, value):
        document = parent = json.loads(original)
        for key in place[:-1]:
            parent = parent[key]
        parent[place[-1]] = value
        if value is ABSENT:
            del parent[place[-1]]
        path.write_text(json.dumps(document))

    return change, [(place, value) for place in places(json.loads(original)) for value in JSON_VALUES]


ARRAY_CHANGES = {
    "absent": lambda values: None,
    "empty": lambda values: values[:0],
    "scalar": lambda values: 1,
    "text": lambda values: np.full(values.shape, b"x"),
    "reversed": lambda values: values[::-1],
    **{f"all {x}": lambda values, x=x: np.full(values.shape, x) for x in NUMBERS},
    **{f"last {x}": lambda values, x=x: np.concatenate([values[:-1], np.full(values[-1:].shape, x)]) for x in NUMBERS},
}


def hdf5_changes(path):
    original = path.read_bytes()

    def change(name, how):
        path.write_bytes(original)
        with h5py.File(path, "r+") as file:
            holder = file.attrs if name in file.attrs else file
            value = how if name in file.attrs else ARRAY_CHANGES[how](file[name][()])
            del holder[name]
            if value is not None:
                holder[name] = value

    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        changes = [(name, how) for name in names if isinstance(file[name], h5py.Dataset) for how in ARRAY_CHANGES]
        return change, changes + [(name, value) for name in file.attrs for value in (None, "x", [1, 2], *NUMBERS)]


@pytest.fixture
def changed(monkeypatch):
    """A list for the name of the changed file. A picture that no change can reach is built, but saved empty."""
    names, save = [], Figure.savefig

    def save_if_reached(figure, path):
        source = NOT_FROM_THE_HISTORY.get(path.name, "history.h5") if path.parent.name == "report" else ""
        if any(name.endswith(source) for name in names):
            save(figure, path)
        else:
            path.touch()

    monkeypatch.setattr(Figure, "savefig", save_if_reached)
    return names


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "reader", "command"),
    [
        ("history.h5", open_run, "report ."),
        ("history.h5", open_run, "fit ."),
        ("zonal/history.h5", open_run, "report zonal --window 0 inf"),
        (SNAPSHOT, open_snapshot, "report ."),
        ("summary.json", open_timing, "report ."),
        ("summary.json", open_timing, "scaling . alone"),
        ("summary.json", read_measurement, "model calibrate . --rate rate"),
        ("alone/trace.json", open_trace, "timeline alone"),
        ("shift/bench.json", open_benchmark, "plot shift"),
        ("rate/bench.json", open_benchmark, "plot rate"),
        ("rate/bench.json", read_machine("hopper").with_rate, "model predict . --machine hopper --ranks 8 --rate rate"),
        ("hopper.json", read_machine, "model predict . --machine hopper.json --ranks 8 --threads 6"),
    ],
)
def test_no_value_gives_a_traceback(originals, tmp_path, monkeypatch, capsys, changed, name, reader, command):
    path = shutil.copytree(originals, tmp_path / "files") / name
    monkeypatch.chdir(tmp_path / "files")
    monkeypatch.setenv("PATH", str(harness.PROGRAM.parent), prepend=":")
    assert cli.main(command.split()) == 0
    unchanged = pickle.dumps(reader(path))
    change, changes = (json_changes if path.suffix == ".json" else hdf5_changes)(path)
    changed.append(name)
    accepted = []
    for one in changes:
        change(*one)
        with contextlib.suppress(PostError):
            if pickle.dumps(reader(path)) != unchanged:
                accepted.append(one)
    assert 0 < len(accepted) < len(changes)
    for one in random.Random(1).sample(accepted, min(SAMPLE, len(accepted))):
        change(*one)
        capsys.readouterr()
        status = cli.main(command.split())
        assert (status, capsys.readouterr().err.count("error:")) in ((0, 0), (2, 1)), one


@pytest.mark.parametrize(
    ("command", "name", "place", "value", "cause"),
    [
        ("fit .", "history.h5", "time", "last nan", "time must be finite"),
        ("fit .", "history.h5", "time", "reversed", "time must be finite, and rise"),
        ("fit .", "history.h5", "gyroradius", math.nan, "gyroradius is nan"),
        ("fit .", "history.h5", "deck", "mstep = 1\nnonlinear = 'yes'", 'nonlinear is "yes"'),
        ("fit .", "history.h5", "precision", "half", 'precision is "half", and must be single or double or mixed'),
        ("scaling . alone", "summary.json", ("precision",), "mixed", 'precision is "mixed"'),
        ("model calibrate .", "summary.json", ("precision",), None, "precision is null"),
        ("model predict . --machine hopper", "summary.json", ("precision",), 4, "precision is 4"),
        ("timeline alone", "alone/trace.json", ("precision",), [], "precision is []"),
        ("plot shift", "shift/bench.json", ("precision",), "Single", 'precision is "Single"'),
        ("plot rate", "rate/bench.json", ("precision",), {}, "precision is {}"),
        ("report .", SNAPSHOT, "ring_nodes", "last 0", "ring_nodes must be positive"),
        ("report .", SNAPSHOT, "VTKHDF/Points", "all nan", "Points must be finite"),
        ("report .", "summary.json", ("phases",), {}, "phases is {}"),
        ("scaling . alone", "summary.json", ("loop_seconds",), math.inf, "loop_seconds is inf"),
        ("timeline alone", "alone/trace.json", ("traceEvents", -1, "pid"), -1, "pid is -1"),
        ("timeline alone", "alone/trace.json", ("traceEvents", -1, "pid"), 10**9, "pid is 1000000000"),
        ("plot rate", "rate/bench.json", ("methods", 0, "sizes"), [], "sizes is []"),
        ("plot shift", "shift/bench.json", ("shifters", 0, "shift_seconds", "max"), math.inf, "max is inf"),
    ],
)
def test_a_refusal_names_the_file_and_the_value(originals, tmp_path, post, changed, command, name, place, value, cause):
    path = shutil.copytree(originals, tmp_path, dirs_exist_ok=True) / name
    changed.append(name)
    change, _ = (json_changes if path.suffix == ".json" else hdf5_changes)(path)
    change(place, value)
    line = post(*command.split(), fails=True)
    assert name in line
    assert cause in line


@pytest.mark.filterwarnings("ignore")
def test_a_run_that_has_blown_up_still_gets_its_report(originals, tmp_path, post):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    for name, datasets in (("history.h5", ("chi_i", "heat_flux", "phi_rms")), (SNAPSHOT, ("VTKHDF/PointData/phi",))):
        with h5py.File(name, "r+") as file:
            for dataset in datasets:
                file[dataset][10:] = 1.7e308
    post("report", ".")
    assert "is not finite within the window" in (tmp_path / "report" / "report.html").read_text()


def test_calibration_refuses_a_loop_that_its_phases_do_not_fill(originals, tmp_path, post):
    change, _ = json_changes(shutil.copytree(originals, tmp_path, dirs_exist_ok=True) / "summary.json")
    change(("loop_seconds",), 1e20)
    assert "none of its loop_seconds" in post("model", "calibrate", ".", "--rate", "rate", fails=True)
