"""A failure stops all ranks with status 1, names its step and cause once, and keeps the good checkpoint."""

import json
import os
import re
import resource
import signal
import subprocess

import h5py
import numpy as np
import pytest
from harness import MPIEXEC, SMOKE, command, environment, gyroshift, run, shifters
from production.runs import ENDLESS, TINY, checkpoint_step, errors, files, history, ranks_of, running


def failure(*arguments, **options):
    (message,) = errors(gyroshift("run", *arguments, status=1, timeout=60, **options).stderr)
    return message


#: A heat bath that overshoots multiplies the weights in every step, while cold electrons keep the field harmless.
RUNAWAY = ["dt=0.01", "heat_bath_rate=1000", "tite=1e6", "mode00=0"]
#: The orbits of a linear run do not feel the field, so nothing but the weights can go wrong.
OVERFLOW = ["dt=0.1", "kappati=1000", "nonlinear=0", "amplitude=1e100"]


@pytest.mark.parametrize(
    ("overrides", "cause", "ranks"),
    [
        (RUNAWAY, "weights have run away.*lower tstep", 1),
        ([*RUNAWAY, "npartdom=2"], "weights have run away.*lower tstep", 4),
        (OVERFLOW, "weights have grown.*smaller amplitude", 2),
    ],
)
def test_blow_up_keeps_the_last_good_step(tmp_path, overrides, cause, ranks):
    message = failure(TINY, *overrides, "mstep=500", "checkpoint_every=1", "--out", tmp_path, ranks=ranks)
    assert re.search(f"step {checkpoint_step(tmp_path) + 1}: .*{cause}", message)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["completed"], summary["verification"]["status"]) == (False, "failed")
    assert message.endswith(summary["error"]) and summary["checkpoint_step"] == checkpoint_step(tmp_path)
    before = files(tmp_path)["checkpoint.h5"], history(tmp_path)
    assert failure(TINY, *overrides, "npartdom=1", "irun=1", "--out", tmp_path) == message
    assert (files(tmp_path)["checkpoint.h5"], history(tmp_path)) == before


@pytest.mark.parametrize("power", [-660, -530, 170])
def test_linear_run_scales_with_its_amplitude(tmp_path, power):
    """The squares of these weights, and of their potential, do not all fit a double."""
    run(TINY, tmp_path / "unit", "nonlinear=0", "amplitude=1")
    run(TINY, tmp_path / "scaled", "nonlinear=0", f"amplitude={2.0**power!r}")
    with h5py.File(tmp_path / "unit" / "history.h5") as unit, h5py.File(tmp_path / "scaled" / "history.h5") as scaled:
        for name in ["weight_rms", "phi_rms", "mode_real", "zonal_gradient"]:
            np.testing.assert_allclose(scaled[name][:] / 2.0**power, unit[name], rtol=1e-12, err_msg=name)
        np.testing.assert_allclose(scaled["mode_omega"], unit["mode_omega"], rtol=1e-9)


def test_marker_that_is_no_longer_finite(tmp_path):
    message = failure(TINY, "amplitude=400", "dt=1000", "--out", tmp_path, ranks=2)
    assert re.search("step 1: a marker is NaN.*lower tstep", message)


@pytest.mark.parametrize("layout", ["plane", "distributed"])
def test_failed_solve(tmp_path, layout):
    run(TINY, tmp_path)
    good = files(tmp_path)["checkpoint.h5"]
    weak = ["petsc_options=-ksp_max_it 1 -pc_type none", "npartdom=2", f"poisson_layout={layout}"]
    message = failure(TINY, "irun=1", *weak, "--out", tmp_path, ranks=4)
    assert re.search("step 7: the Poisson solve .* did not converge", message)
    assert files(tmp_path)["checkpoint.h5"] == good


@pytest.mark.parametrize("ranks", [1, 2])
def test_failed_allocation(tmp_path, ranks):
    """Only the last rank is short of memory: it may have 266 MB, and its markers need 286."""
    program = command("run", TINY, f"micell={7000 * ranks}", "--out", tmp_path / "out")
    limited = ["sh", "-c", 'ulimit -d 260000 && exec "$@"', "sh", *program]
    line = limited if ranks == 1 else [MPIEXEC, "-n", "1", *program, ":", "-n", "1", *limited]
    done = subprocess.run(line, env=environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    (message,) = errors(done.stderr)
    assert done.returncode == 1 and "step 0: cannot allocate" in message
    assert list(files(tmp_path)) == ["out/summary.json"]
    assert message.endswith(json.loads((tmp_path / "out" / "summary.json").read_text())["error"])
    assert run(TINY, tmp_path / "out")["completed"]


@pytest.mark.parametrize(
    ("room", "name", "ranks"),
    [(10**6, "checkpoint.h5", 1), (10**6, "checkpoint.h5", 3), (4000, "history.h5", 1), (4000, "history.h5", 2)],
)
def test_full_disk_leaves_earlier_files_whole(tmp_path, room, name, ranks):
    """A limit on the size of files stands for the disk. It is set late, since MPI needs large files to start."""
    run(SMOKE, tmp_path, *ENDLESS, "mstep=2")
    before = files(tmp_path)
    with running(SMOKE, *ENDLESS, "--resume", "--out", tmp_path, ranks=ranks) as process:
        for pid in ranks_of(process):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, room))
        os.kill(pid, signal.SIGUSR1)
        _, stderr = process.communicate(timeout=60)
    (message,) = errors(stderr)
    assert process.returncode == 1 and re.search(rf"step \d+: cannot write .*{name}", message)
    assert "signal" not in stderr.lower() and "File too large" in message
    after = files(tmp_path)
    assert set(after) | {"summary.json"} == set(before)
    assert after["checkpoint.h5"] == before["checkpoint.h5"]
    assert history(tmp_path)["step"][0][0] >= 2


@pytest.mark.parametrize("ranks", [1, 2])
def test_directory_that_cannot_be_made_is_found_before_the_first_step(tmp_path, ranks):
    (tmp_path / "file").touch()
    message = failure(TINY, *ENDLESS, "--out", tmp_path / "file" / "out", ranks=ranks)
    assert re.search("step 0: cannot create the directory .*Not a directory", message)


def test_restart_that_cannot_write_changes_nothing(tmp_path):
    """Permissions would not stop root; a directory in the place of a draft stops anyone."""
    run(TINY, tmp_path)
    (tmp_path / "history.h5.part").mkdir()
    before = files(tmp_path)
    assert "step 6: cannot write" in failure(TINY, "irun=1", "--out", tmp_path, ranks=2)
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", ["summary.json", "trace.json.part", "checkpoint.h5.part", "snapshots"])
def test_file_that_cannot_be_written_is_found_before_the_first_step(tmp_path, name):
    (tmp_path / name).touch() if name == "snapshots" else (tmp_path / name).mkdir()
    message = failure(TINY, *ENDLESS, "msnap=1", "--force", "--out", tmp_path, ranks=2)
    assert re.search(f"step 0: .*{name.removesuffix('.part')}: (Is a|Not a) directory", message)
    assert {path.name for path in tmp_path.iterdir()} == {name, "summary.json"}


def test_checkpoint_too_large_for_the_disk_is_found_before_the_first_step(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    message = failure(SMOKE, *ENDLESS, "msnap=0", "--out", tmp_path, preexec_fn=limit_files)
    assert re.search("step 0: cannot write .*checkpoint.h5: File too large", message)
    assert list(files(tmp_path)) == ["summary.json"]


@pytest.mark.parametrize("component", ["ompio", "romio321"])
def test_colon_in_the_directory(tmp_path, component):
    settings = {**environment(), "OMPI_MCA_io": component} if "Open MPI" in gyroshift("--version").stdout else None
    gyroshift("run", TINY, "msnap=1", "--out", "r:2", ranks=2, cwd=tmp_path, env=settings or environment())
    assert checkpoint_step(tmp_path / "r:2") == 6
    assert (tmp_path / "r:2" / "snapshots" / "step_000006.vtkhdf").exists()


@pytest.mark.parametrize("shifter", ["mpi-rma", "caf-atom"])
def test_window_that_cannot_be_allocated(tmp_path, shifter):
    """Open MPI keeps a node's windows in a file, here one that may not be as large as they are."""
    if "Open MPI" not in gyroshift("--version").stdout or shifter not in shifters():
        pytest.skip("needs Open MPI and this shifter")
    program = command("run", TINY, "micell=8000", "dt=1", f"shifter={shifter}", "--out", tmp_path / "out")
    line = [MPIEXEC, "-n", "2", "sh", "-c", 'ulimit -f 20000 && exec "$@"', "sh", *program]
    done = subprocess.run(line, env=environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and re.search("cannot allocate memory for shift queues.*/dev/shm", done.stderr)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bench", "rate", "window=1024", "max_bytes=262144"], "the messages"),
        (["run", TINY, "shifter=mpi-rma", "shift_batch=1000000"], "shift queues"),
    ],
)
def test_buffers_that_cannot_be_allocated(tmp_path, arguments, cause):
    line = [MPIEXEC, "-n", "2", "sh", "-c", 'ulimit -d 260000 && exec "$@"', "sh", *command(*arguments)]
    done = subprocess.run(line, env=environment(), cwd=tmp_path, capture_output=True, text=True, timeout=60)
    (message,) = errors(done.stderr)
    assert done.returncode == 1 and f"cannot allocate memory for {cause}" in message
    assert "Backtrace" not in done.stderr


@pytest.mark.parametrize("overrides", [["mpsi=2000", "mthetamax=4", "nmode=0"], ["nonlinear=0"], ["shifter=mpi-rma"]])
def test_threads_need_only_a_small_stack(tmp_path, overrides):
    small = {**environment(threads=2), "OMP_STACKSIZE": "64K"}
    alone = run(TINY, tmp_path / "alone", *overrides, "mstep=2")
    assert run(TINY, tmp_path / "threads", *overrides, "mstep=2", ranks=2, env=small)["checksum"] == alone["checksum"]
