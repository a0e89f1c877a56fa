"""No work is lost under default settings: not to a kill, a full disk, or the length of a run."""

import json
import re
import subprocess
import time

import h5py
import numpy as np
import pytest
from gyroshift_post import PostError, open_run, open_snapshot, open_tracers
from harness import SMOKE, command, environment, gyroshift, run
from production.runs import (
    ENDLESS,
    TINY,
    checkpoint_step,
    errors,
    files,
    history,
    kill,
    odd_system,
    running,
    wait_until,
)

#: A checkpoint of 1.6 MB, and snapshots of 0.9 MB.
SIZED = ["r0=23.3", "mpsi=24", "mthetamax=96", "mzetamax=12", "micell=2", "nmode=3", "ndiag=4"]
TRACKED = ["micell=60", "track_particles=1", "nptrack=20000", "ndiag=1", "dt=1e-3"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_checkpoints_come_by_the_clock(tmp_path, ranks):
    """The program's clock runs 50 times too fast, so that its minute is 1.2 s."""
    out, steps = tmp_path / "out", set()
    with running(TINY, *ENDLESS, "--out", out, ranks=ranks, settings=odd_system("fast-clock")) as process:
        wait_until((out / "checkpoint.h5").exists, process)
        wait_until(lambda: time.sleep(0.05) or steps.add(checkpoint_step(out)) or len(steps) > 1, process)
        kill(process)
    first = checkpoint_step(out)
    assert "checkpoint_every" not in (out / "input.nml").read_text()
    resumed = run(TINY, out, *ENDLESS, f"mstep={first + 1}", "--resume")
    whole = run(TINY, tmp_path / "whole", *ENDLESS, f"mstep={first + 1}")
    assert (resumed["steps"], resumed["checksum"]) == (1, whole["checksum"])
    assert history(out) == history(tmp_path / "whole")


@pytest.mark.parametrize(("keys", "stored"), [([], 1), (["checkpoint_every=0"], None), (["checkpoint_every=5"], None)])
def test_a_step_of_over_a_minute_gets_a_checkpoint_unless_the_deck_says_otherwise(tmp_path, keys, stored):
    keys = [*keys, "imbalance_seconds=32", "mstep=10", "msnap=10", "--out", tmp_path]
    with running(TINY, *keys, settings=odd_system("fast-clock")) as process:
        wait_until((tmp_path / "snapshots" / "step_000002.vtkhdf").exists, process)
        kill(process)
    assert (min(checkpoint_step(tmp_path), 1) if (tmp_path / "checkpoint.h5").exists() else None) == stored


def test_a_run_that_starts_again_keeps_what_the_killed_one_wrote(tmp_path):
    with running(TINY, *ENDLESS, "msnap=10000", "--out", tmp_path) as process:
        wait_until(lambda: time.sleep(0.1) or len(open_run(tmp_path).time) > 1, process)
        kill(process)
    killed = files(tmp_path)
    log = gyroshift("run", TINY, *ENDLESS, "mstep=2", "--resume", "--out", tmp_path).stdout
    assert re.search("has left no checkpoint, so it starts again from step 0.*history.1.h5", log)
    now = files(tmp_path)
    assert now["history.1.h5"] == killed["history.h5"]
    assert all(now[name.replace("/", ".1/")] == killed[name] for name in killed if name.endswith(".vtkhdf"))


def on_small_disk(tmp_path, kilobytes, script):
    """Runs a script in which `g` is the program and disk/ the disk. What it leaves there is copied to kept/."""
    private = ["unshare", "--mount", "--map-root-user"]
    (tmp_path / "disk").mkdir()
    if subprocess.run([*private, "mount", "-t", "tmpfs", "none", tmp_path / "disk"], capture_output=True).returncode:
        pytest.skip("this system allows no private mount namespace")
    whole = f"""mount -t tmpfs -o size={kilobytes}k none disk
        g() {{ "${{program[@]}}" "$@" --out disk/out; }}; program=("$@")
        {script}
        status=$?; cp -r disk kept; exit $status"""
    line = [*private, "bash", "-c", whole, "bash", *command("run", SMOKE, *SIZED)]
    return subprocess.run(line, env=environment(), cwd=tmp_path, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("kilobytes", "keys", "cause"),
    [
        (2400, "mstep=100 msnap=1", "2 checkpoints"),
        (9000, "mstep=100 msnap=20", "20 snapshots"),
        (90000, "mstep=100000 ndiag=1 track_particles=1 nptrack=1000", "nptrack"),
    ],
)
def test_files_that_do_not_fit_together_are_refused_at_the_start(tmp_path, kilobytes, keys, cause):
    done = on_small_disk(tmp_path, kilobytes, f"g {keys}")
    assert done.returncode == 2 and re.search(f"needs .* of disk space.*{cause}", done.stderr)
    assert files(tmp_path / "kept") == {}


def test_the_room_that_is_asked_for_is_enough(tmp_path):
    keys = "mstep=24 msnap=3 checkpoint_every=1 ndiag=1 track_particles=1 nptrack=3000"
    (tmp_path / "small").mkdir()
    need = float(re.search(r"needs ([\d.]+) MB", on_small_disk(tmp_path / "small", 100, f"g {keys}").stderr)[1])
    done = on_small_disk(tmp_path, round((need + 0.1) * 1e6 / 1024), f"g {keys}")
    assert done.returncode == 0, done.stderr
    assert need < 3 * sum(map(len, files(tmp_path / "kept").values())) / 1e6


@pytest.mark.parametrize("keys", ["msnap=10", "msnap=0"])
def test_a_disk_that_another_program_fills_still_takes_the_checkpoint(tmp_path, keys):
    script = f"""g mstep=100 imbalance_seconds=0.05 {keys} | {{ grep -q '^ *4 '; cat /dev/zero >disk/other; cat; }}
        (exit ${{PIPESTATUS[0]}})"""
    done, out = on_small_disk(tmp_path, 30000, script), tmp_path / "kept" / "out"
    (message,) = errors(done.stderr)
    summary = json.loads((out / "summary.json").read_text())
    assert done.returncode == 1 and "No space left" in message and summary["error"] in message
    assert 4 < checkpoint_step(out) == summary["checkpoint_step"] == summary["last_step"] < 100
    run(SMOKE, tmp_path / "whole", *SIZED, "mstep=100")
    run(SMOKE, out, *SIZED, "mstep=100", "--resume")
    assert history(out) == history(tmp_path / "whole")


def test_memory_does_not_grow_with_the_length_of_a_run(tmp_path):
    """A row has 1 MB."""
    short, long = (run(TINY, tmp_path / str(steps), *TRACKED, f"mstep={steps}") for steps in (4, 60))
    assert long["peak_rss_bytes"] < short["peak_rss_bytes"] + 5e6
    need = json.loads(gyroshift("check", TINY, *TRACKED, "mstep=60", "--ranks", 1, "--json").stdout)["bytes_per_node"]
    assert need == json.loads(gyroshift("check", TINY, *TRACKED, "--ranks", 1, "--json").stdout)["bytes_per_node"]
    resumed = run(TINY, tmp_path / "4", *TRACKED, "mstep=60", "--resume")
    assert resumed["peak_rss_bytes"] < short["peak_rss_bytes"] + 10e6
    np.testing.assert_array_equal(open_tracers(tmp_path / "4").weight, open_tracers(tmp_path / "60").weight)
    assert sorted(files(tmp_path / "4")) == ["checkpoint.h5", "history.h5", "input.nml", "summary.json", "tracers.h5"]


@pytest.mark.parametrize(
    ("name", "dataset", "opener"),
    [
        ("history.h5", "chi_i", open_run),
        ("history.h5", "radius", open_run),
        ("tracers.h5", "weight", open_tracers),
        ("snapshots/step_000040.vtkhdf", "zonal_gradient", open_snapshot),
    ],
)
def test_damage_to_the_numbers_of_a_file_is_noticed(tmp_path, name, dataset, opener):
    run(TINY, tmp_path, "mstep=40", "msnap=1", "track_particles=1", "nptrack=5")
    opener(tmp_path / name)
    with h5py.File(tmp_path / name) as file:
        stored = file[dataset].id
        start = stored.get_offset() or stored.get_chunk_info(0).byte_offset
        start += file[dataset].nbytes // 19 * 8
    with (tmp_path / name).open("r+b") as file:
        file.seek(start)
        file.write(bytes(16))
    with pytest.raises(PostError, match="damaged"):
        opener(tmp_path / name)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_branch_from_a_parent_that_keeps_replacing_its_checkpoint(tmp_path, ranks):
    parent = tmp_path / "parent"
    with running(TINY, *ENDLESS, "checkpoint_every=1", "--out", parent) as process:
        wait_until((parent / "checkpoint.h5").exists, process)
        children = [
            run(TINY, tmp_path / str(i), *ENDLESS, "mstep=2", "--from", parent, ranks=ranks, timeout=60)
            for i in range(6)
        ]
    assert all(child["last_step"] == child["parent_step"] + 2 for child in children)
    last = children[-1]
    assert last["checksum"] == run(TINY, tmp_path / "whole", *ENDLESS, f"mstep={last['last_step']}")["checksum"]
    assert open_run(tmp_path / "5").step[0] == last["parent_step"]
