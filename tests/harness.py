"""Starts the program as a user would.

GYROSHIFT_BUILD names the build to test; the default is build/release. GYROSHIFT_SINGLE=1 tests gyroshift-single.
GYROSHIFT_KEYS, such as kernels=plain, go to every run.
"""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INPUTS = ROOT / "inputs"
SMOKE = INPUTS / "smoke.nml"
BUILD = Path(os.environ.get("GYROSHIFT_BUILD", ROOT / "build" / "release"))
PROGRAM = BUILD / "bin" / "gyroshift"
SINGLE = os.environ.get("GYROSHIFT_SINGLE") == "1"
MPIEXEC = os.environ.get("GYROSHIFT_MPIEXEC", "mpiexec")

# Tests start more ranks and threads than there are cores, so nothing may spin or be bound.
CROWDED = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "OMP_WAIT_POLICY": "passive",
    "UCX_NET_DEVICES": "lo",
}
# With osc/sm allowed, one-sided traffic would silently stay in shared memory.
TCP = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo", "OMPI_MCA_osc": "pt2pt"}


def command(*arguments, ranks=1, single=SINGLE):
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, f"{PROGRAM}-single" if single else str(PROGRAM), *map(str, arguments)]


def environment(threads=1, tcp=False):
    return {**os.environ, **CROWDED, **(TCP if tcp else {}), "OMP_NUM_THREADS": str(threads)}


def gyroshift(*arguments, ranks=1, threads=1, tcp=False, single=SINGLE, status=0, timeout=600, **options):
    """Runs the program to its end, and asserts its exit status unless `status` is None."""
    options.setdefault("env", environment(threads, tcp))
    done = subprocess.run(
        command(*arguments, ranks=ranks, single=single),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def run(deck, out, *overrides, **options):
    """Runs a deck into `out`, and returns its summary."""
    gyroshift("run", deck, *overrides, *os.environ.get("GYROSHIFT_KEYS", "").split(), "--out", out, **options)
    return json.loads((Path(out) / "summary.json").read_text())


def steady_rates(out, *keys):
    """A file of `bench rate` with the figures of an idle machine, since on a busy one a message may take longer than
    the whole run that is calibrated with it."""
    gyroshift("bench", "rate", "seconds=0", "window=2", *keys, "--out", out, ranks=2)
    document = json.loads((out / "bench.json").read_text())
    for method in document["methods"]:
        method.update({key: 1e-6 for key in ("latency_seconds", "atomic_seconds") if key in method})
        for size in method["sizes"]:
            size["messages_per_second"] = 1 / (5e-7 + size["bytes"] / 1e10)
            size["bytes_per_second"] = size["bytes"] * size["messages_per_second"]
    (out / "bench.json").write_text(json.dumps(document))


@cache
def shifters():
    return [line.split()[0] for line in gyroshift("shifters").stdout.splitlines()]


def has_coarrays():
    return "caf-atom" in shifters()
