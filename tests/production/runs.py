"""What the tests of restarts, signals and failures share."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import h5py
from harness import ROOT, command, environment

FIXTURES = ROOT / "tests" / "fixtures"
TINY = FIXTURES / "tiny.nml"
#: Overrides for a run that goes on, without growing, until it is stopped.
ENDLESS = ["mstep=100000000", "dt=1e-6"]


@cache
def _odd_library():
    folder = tempfile.TemporaryDirectory()
    library = Path(folder.name) / "odd.so"
    subprocess.run(["cc", "-shared", "-fPIC", FIXTURES / "odd_system.c", "-o", library, "-ldl"], check=True)
    return folder, str(library)


def odd_system(oddity):
    """The environment in which odd_system.c changes that of the system."""
    return {"LD_PRELOAD": _odd_library()[1], "ODD": oddity}


def history(out):
    """Every dataset's shape and bits."""
    with h5py.File(out / "history.h5") as file:
        return {name: (dataset.shape, dataset[:].tobytes()) for name, dataset in file.items()}


def checkpoint_step(out):
    with h5py.File(out / "checkpoint.h5") as file:
        return int(file.attrs["step"])


def files(out):
    return {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def errors(stderr):
    """The program's own lines, without the launcher's."""
    return [line for line in stderr.splitlines() if line.startswith("gyroshift: error: ")]


@contextmanager
def running(*arguments, ranks=1, settings=None):
    """The program or its launcher, once the header is out and the time loop is about to begin."""
    process = subprocess.Popen(
        command("run", *arguments, ranks=ranks),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**environment(), **(settings or {})},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
    )
    with process:
        try:
            assert any("time left" in line for line in process.stdout), process.stderr.read()
            yield process
        finally:
            if process.poll() is None:
                kill(process)


def ranks_of(process):
    """The process ids of the ranks, which are the leaves of a launcher's tree."""

    def leaves(pid):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for path in lists for child in path.read_text().split()]
        return [leaf for child in children for leaf in leaves(child)] or [pid]

    return leaves(process.pid)


def kill(process):
    """SIGKILL to every rank; a launcher then tidies up and ends."""
    for pid in ranks_of(process):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.communicate(timeout=60)


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.0002)
