"""The command line: commands, options, exit statuses and listings."""

import os
import re
import socket

import pytest
from harness import INPUTS, ROOT, SMOKE, environment, gyroshift, has_coarrays, run, shifters

TINY = ROOT / "tests" / "fixtures" / "tiny.nml"


def test_help_names_every_command():
    text = gyroshift("--help").stdout
    for name in ["run", "check", "compare", "bench shift", "bench rate", "selftest", "defaults", "keys", "shifters"]:
        assert f"gyroshift {name}" in text


def test_version_is_printed_once():
    assert len(re.findall(r"^gyroshift \d+\.\d+\.\d+", gyroshift("--version", ranks=2).stdout, re.M)) == 1


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        ([], ["no command"]),
        (["rnu"], ["unknown command 'rnu'"]),
        (["run"], ["needs a deck"]),
        (["defaults", "mstep=3"], ["does not take 'mstep=3'"]),
        (["bench", "push"], ["unknown benchmark"]),
        (["check", TINY, "--ranks", "-2"], ["--ranks -2"]),
        (
            ["run", TINY, "extra", "--froce", "--force", "--resume", "--out"],
            ["'extra'", "no option --froce", "not both", "--out needs a value"],
        ),
        (
            ["run", TINY, "mstpe=3", "ndiag=", "shifter=mpi", "tstep=0,2"],
            ["command line: unknown key 'mstpe'", "ndiag =  has no value", "mpi-ss", "decimal comma"],
        ),
        (["run", TINY, "irun=1"], ["there is no runs/tiny/checkpoint.h5"]),
    ],
)
def test_bad_command_line_is_refused_and_writes_nothing(tmp_path, arguments, causes):
    done = gyroshift(*arguments, status=2, cwd=tmp_path)
    assert [cause for cause in causes if cause not in done.stderr] == []
    assert done.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_rank_count_that_does_not_fit_is_refused_once_with_the_nearest(tmp_path):
    done = gyroshift("run", TINY, ranks=4, status=2, cwd=tmp_path)
    assert done.stderr.count("gyroshift: error") == 1
    assert "the nearest that fit: 3 and 6" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_defaults_is_a_deck_of_the_benchmark_defaults(tmp_path):
    deck, bare = tmp_path / "defaults.nml", tmp_path / "bare.nml"
    deck.write_text(gyroshift("defaults").stdout)
    bare.write_text("&input_parameters /")
    described = gyroshift("check", deck).stdout
    assert described.replace(str(deck), str(bare)) == gyroshift("check", bare).stdout
    assert "mgrid 32,449" in described and "4,141,952" in described and "warning" not in described
    assert run(deck, tmp_path / "out", "mstep=1", "mpsi=8", "mthetamax=32", "mzetamax=2")["completed"]


def test_check_describes_the_run_and_writes_nothing(tmp_path):
    text = gyroshift("check", INPUTS / "gtc-default.nml", "micell=3200", "npartdom=32", "--ranks", 2048, cwd=tmp_path)
    assert "6,627,123,200" in text.stdout
    assert re.search(r"2048 +64 +1 +3,235,900 +[\d.]+ MB +23\.6% +<- asked for", text.stdout)
    assert "0.02899 R0/v_ti = 0.2000 L_T/v_ti" in text.stdout
    assert re.search(r" 20 +28 +0\.448 +12\.7", text.stdout)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("deck", sorted(INPUTS.rglob("*.nml")), ids=lambda deck: deck.stem)
def test_shipped_deck_is_sound_and_has_the_size_that_it_states(deck):
    text = gyroshift("check", deck).stdout
    assert "warning" not in text
    for markers in re.findall(r"Size: ([\d,]+) markers", deck.read_text()):
        assert re.search(f"^markers +{markers}$", text, re.M)


def test_page_of_keys_is_up_to_date():
    page = (ROOT / "docs" / "keys.md").read_text()
    assert page[page.index("## Keys of a deck") :] == gyroshift("keys").stdout


def test_coarray_options_are_offered_or_refused_by_name():
    assert {"mpi-ms", "mpi-ss"} <= set(shifters())
    done = gyroshift("check", TINY, "shifter=caf-atom", "grid_transport=caf", status=0 if has_coarrays() else 2)
    if not has_coarrays():
        assert "caf-atom needs coarrays" in done.stderr and "grid_transport = 'caf' needs coarrays" in done.stderr


def test_threads_are_those_that_the_limit_allows(tmp_path):
    limited = {**environment(threads=4), "OMP_THREAD_LIMIT": "2"}
    assert run(SMOKE, tmp_path, "mstep=1", env=limited)["threads"] == 2
    done = gyroshift("bench", "shift", "threads=3", "--out", tmp_path, env=limited, status=2)
    assert "OMP_THREAD_LIMIT is 2" in done.stderr


def test_partitioned_sends_run_or_are_refused_with_the_cause():
    built = "mpi-partitioned" in shifters()
    done = gyroshift("check", TINY, "shifter=mpi-partitioned", status=0 if built else 2)
    assert built or "needs the partitioned sends of MPI 4" in done.stderr


def test_runs_without_a_launcher_share_no_scratch_directory(tmp_path):
    """Open MPI 4 names its own after the host and the user, and a run that ends removes it under one that starts."""
    shared = tmp_path / f"ompi.{socket.gethostname().split('.')[0]}.{os.getuid()}"
    shared.write_text("in the way")
    gyroshift("check", SMOKE, env={**environment(), "TMPDIR": str(tmp_path)})
    assert list(tmp_path.iterdir()) == [shared]
