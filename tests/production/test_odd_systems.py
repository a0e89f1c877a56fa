"""File systems and tools that other machines have."""

import os
import signal

import pytest
from harness import SMOKE, environment, gyroshift, run, shifters
from production.runs import ENDLESS, TINY, kill, odd_system, running


@pytest.mark.parametrize("oddity", ["no-locks", "no-fallocate"])
def test_a_file_system_that_lacks_a_call(tmp_path, oddity):
    env, out = environment() | odd_system(oddity), tmp_path / "odd"
    keys = ["nradial_dom=2", "nhybrid=1", "ncycle=1", "aelectron=0.02", "msnap=1"]
    run(SMOKE, out, *keys, "mstep=2", ranks=4, env=env)
    resumed = run(SMOKE, out, *keys, "mstep=3", "--resume", ranks=4, env=env)
    assert resumed["checksum"] == run(SMOKE, tmp_path / "plain", *keys[1:], "mstep=3")["checksum"]


@pytest.mark.parametrize("oddity", ["no-locks", "local-locks"])
def test_a_second_job_is_kept_out_without_the_systems_help(tmp_path, oddity):
    env, out = environment() | odd_system(oddity), tmp_path / "odd"
    with running(TINY, *ENDLESS, "--out", out, settings=odd_system(oddity)) as process:
        assert "is in use" in gyroshift("run", TINY, "--force", "--out", out, env=env, status=2).stderr
        assert process.poll() is None
        kill(process)
    assert run(TINY, out, "--force", env=env)["completed"]


def test_the_lock_of_a_job_that_was_killed_on_another_node_is_taken_over(tmp_path):
    (tmp_path / ".run.lock").write_text(f"{os.getpid()} elsewhere 17\n")
    assert run(TINY, tmp_path)["completed"]
    assert not list(tmp_path.glob(".*"))


def test_a_job_that_is_suspended_keeps_its_lock(tmp_path):
    with running(TINY, *ENDLESS, "--out", tmp_path) as process:
        process.send_signal(signal.SIGSTOP)
        assert "is in use" in gyroshift("run", TINY, "--force", "--out", tmp_path, status=2).stderr


def test_a_profiler_sees_mpi_start_and_end_and_only_the_main_thread_sends(tmp_path):
    keys = ["poisson_layout=distributed", "npartdom=2", "--out", tmp_path]
    log = gyroshift("run", SMOKE, *keys, ranks=2, env=environment(threads=3) | odd_system("profiler")).stdout
    assert log.count("profiler: start") == log.count("profiler: end") == 2
    assert "profiler: main thread" in log and "profiler: other thread" not in log


@pytest.mark.parametrize("shifter", shifters())
def test_only_some_ranks_have_traffic(tmp_path, shifter):
    summary = run(TINY, tmp_path, "dt=0.012", "mstep=1", f"shifter={shifter}", ranks=6, timeout=60)
    assert 1 <= summary["markers_sent"] <= 2
