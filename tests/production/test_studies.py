"""The scripts of the physics studies, on a grid that is far too small for physics."""

import csv
import signal
import subprocess
import sys

import pytest
from gyroshift_post import mean_chi, open_run
from harness import PROGRAM, ROOT, environment
from production.runs import wait_until

TINY = ["r0=10", "mpsi=8", "mthetamax=40", "mzetamax=4", "micell=1", "nbound=1", "nmode=1", "msnap=0"]
TINY += ["ncycle=1", "aelectron=0.02"]


def start(study, directory, *arguments):
    command = [sys.executable, "-B", ROOT / "scripts" / "studies" / f"{study}.py", "--program", f"{PROGRAM}-single"]
    settings = {**environment(), "PYTHONPATH": str(ROOT / "python" / "src")}
    return subprocess.Popen([*command, *arguments], cwd=directory, env=settings, stderr=subprocess.PIPE, text=True)


def finish(study, directory, *arguments):
    process = start(study, directory, *arguments, "--out", "figure.png")
    complaints = process.communicate(timeout=300)[1]
    assert process.returncode == 0, complaints
    assert (directory / "figure.png").exists()
    with (directory / "figure.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_nonlinear_studies_share_their_runs(tmp_path):
    rows = finish("dimits", tmp_path, *TINY, "end_time=2")
    base = open_run(tmp_path / "runs" / "studies" / "cyclone-125")
    (row,) = [row for row in rows if row["kappati"] == "6.9" and row["chi_i"]]
    assert float(row["chi_i"]) == pytest.approx(mean_chi(base).mean / (2.2 * 0.358))
    assert float(row["published"]) == pytest.approx(15.4 * (1 - 6 / 6.9))
    rows = finish("machine_size", tmp_path, *TINY, "end_time=2", "--largest", "125")
    assert [row["seeds"] for row in rows[:3]] == ["3", "1", "1"] and float(rows[2]["chi_i"]) == mean_chi(base).mean
    assert open_run(base.path).summary == base.summary


def test_a_stopped_study_goes_on_where_it_was(tmp_path):
    process = start(
        "trapped_electrons", tmp_path, *TINY, "end_time=1e6", "kappate=0", "checkpoint_every=50", "--jobs", "1"
    )
    wait_until(lambda: list(tmp_path.glob("runs/studies/*/checkpoint.h5")), process)
    process.send_signal(signal.SIGTERM)
    assert "the same command goes on" in process.communicate(timeout=60)[1] and process.returncode == 1
    (stopped,) = map(open_run, tmp_path.glob("runs/studies/*/history.h5"))
    assert stopped.summary["stopped_by"] == "a signal"
    rows = finish("trapped_electrons", tmp_path, *TINY, f"end_time={stopped.time[-1] + 1}", "kappate=0")
    assert open_run(stopped.path).summary["first_step"] == stopped.summary["last_step"]
    assert [row["eta_i"] for row in rows[:2]] == ["0.5", "1"]


def test_a_run_that_is_refused_ends_the_study(tmp_path):
    process = start("dimits", tmp_path, "mpsi=0")
    complaints = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "mpsi" in complaints and "failed; see" in complaints
