"""`check` sizes a problem for a node, and a run keeps to its job: its memory and its launcher."""

import json
import subprocess

import pytest
from harness import INPUTS, SMOKE, command, environment, gyroshift

DECK = INPUTS / "gtc-default.nml"
NODE = ["--ranks", 64, "--ranks-per-node", 16, "--threads", 4]


def sizing(*arguments):
    return json.loads(gyroshift("check", DECK, *arguments, "--json").stdout)


def test_the_largest_micell_fits_and_the_next_does_not():
    micell = sizing(*NODE, "--memory", "256GB")["largest_micell"]
    fitting, next_one = (sizing(f"micell={count}", *NODE, "--memory", "256GB") for count in (micell, micell + 1))
    assert fitting["bytes_per_node"] <= 256e9 < next_one["bytes_per_node"]
    assert (fitting["fits"], next_one["fits"]) == (True, False)
    assert fitting["markers"] == micell * 4141952 // 2
    assert fitting["bytes_per_node"] == pytest.approx(1.1 * 16 * fitting["bytes_per_rank"], rel=0.01)
    assert f"micell={micell}, with {fitting['markers']:,}" in gyroshift("check", DECK, *NODE, "--memory=256GB").stdout


def test_threads_and_ranks_count():
    assert sizing("--threads", 8)["bytes_per_rank"] > sizing()["bytes_per_rank"]
    assert "largest_micell" not in sizing()
    layouts = [sizing(*given) for given in (["--ranks", 8], ["--ranks-per-node", 8], ["npartdom=8"])]
    assert [(one["ranks"], one["ranks_per_node"]) for one in layouts] == [(8, 8)] * 3


def test_too_little_memory_and_more_than_a_rank_can_use():
    assert sizing("--memory", "10MB")["largest_micell"] == 0
    assert "No micell does" in gyroshift("check", DECK, "--memory", "10MB").stdout
    micell = sizing("--memory", "100TB")["largest_micell"]
    assert sizing(f"micell={micell}")["markers"] <= 2**30
    gyroshift("check", DECK, f"micell={micell + 1}", "--ranks", 1, status=2)


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("2 gb", 2e9), ("1.5GiB", 3 * 2**29), ("2G", 2**31), ("4000M", 4000 * 2**20)]
)
def test_units(text, size):
    assert sizing("--memory", text)["memory_bytes"] == size


@pytest.mark.parametrize("text", ["256", "GB", "-1GB", "0GB", "1,5GB", "1.2.3GB", "2XB", "2GBs", "9" * 400 + "GB"])
def test_a_size_that_is_unclear_is_refused(text):
    done = gyroshift("check", DECK, f"--memory={text}", "--json", status=2)
    assert "such as 256GB" in done.stderr and done.stdout == ""


def slurm(processors, **others):
    job = {"MEM_PER_CPU": 50, "JOB_CPUS_PER_NODE": processors, **others}
    return {f"SLURM_{name}": str(value) for name, value in job.items()}


@pytest.mark.parametrize(
    "job",
    [
        {"SLURM_MEM_PER_NODE": "100"},
        slurm("2(x3)"),
        slurm("1,2(x3)"),
        slurm("1,2(x3)", NODEID=0, STEP_NUM_NODES=3),
        slurm("64(x2),2,64", NODEID=2, STEP_NUM_NODES=4),
    ],
)
def test_a_run_keeps_to_the_memory_of_its_slurm_job(tmp_path, job):
    done = gyroshift("run", DECK, "--out", tmp_path / "out", env=environment() | job, status=2)
    assert "its Slurm job has asked for 104.9 MB" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_run_keeps_to_the_memory_of_its_container(tmp_path):
    """In a private mount namespace, with a made-up tree of control groups in both versions."""
    private = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*private, "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"], capture_output=True).returncode:
        pytest.skip("this system allows no private mount namespace")
    script = """mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
        echo 200000000 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes && exec "$@" """
    line = [*private, "sh", "-c", script, "sh", *command("run", DECK, "--out", tmp_path / "out")]
    done = subprocess.run(line, env=environment(), capture_output=True, text=True)
    assert done.returncode == 2 and "its control group allows 200.0 MB" in done.stderr


@pytest.mark.parametrize("name", ["PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_the_launcher_of_another_mpi_is_refused(tmp_path, name):
    if name == "PMI_SIZE" and "MPICH" in gyroshift("--version").stdout:
        name = "OMPI_COMM_WORLD_SIZE"
    for arguments in (["run", SMOKE], ["compare", SMOKE], ["bench", "rate"], ["selftest"]):
        done = gyroshift(*arguments, env=environment() | {name: "4"}, cwd=tmp_path, status=2)
        assert "has started 4 processes" in done.stderr and name in done.stderr
    assert list(tmp_path.iterdir()) == []
    gyroshift("check", SMOKE, env=environment() | {name: "4"})


def test_every_message_recommends_the_same_cut():
    deck, ranks = INPUTS / "benchmark" / "machine-electrons.nml", ["--ranks", 100000]
    refused = gyroshift("check", deck, *ranks, status=2)
    document = json.loads(gyroshift("check", deck, *ranks, "--json", status=2).stdout)
    cut = document["recommended"]
    keys = [f"{key}={cut[key]}" for key in ("nradial_dom", "npartdom", "poisson_layout")]
    assert " ".join(keys) in refused.stdout and " ".join(keys) in refused.stderr
    assert document["error"] in refused.stderr
    taken = json.loads(gyroshift("check", deck, *keys, *ranks, "--json").stdout)
    assert taken["recommended"] == cut and taken["bytes_per_rank"] == cut["bytes_per_rank"] < 200e6


def test_a_deck_whose_path_looks_like_an_override(tmp_path):
    (tmp_path / "micell=1").mkdir()
    (tmp_path / "micell=1" / "t.nml").write_text(SMOKE.read_text())
    assert json.loads(gyroshift("check", "micell=1", "micell=1/t.nml", "--json", cwd=tmp_path).stdout)["micell"] == 1
