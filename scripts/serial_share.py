#!/usr/bin/env python3
"""Measures the part of the time loop that lies outside OpenMP's parallel regions, and the barriers in a step.

Usage: serial_share.py PROGRAM DECK [key=value ...]. It needs GCC's OpenMP library, whose calls it intercepts.
"""

import json
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

WRAPPER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static FILE *out;
static __thread long barriers;
static double now(void) { struct timespec t; clock_gettime(CLOCK_REALTIME, &t); return t.tv_sec + 1e-9 * t.tv_nsec; }
#define CALL(name, parameters, arguments) \
  static void (*real) parameters; if (!real) real = dlsym(RTLD_NEXT, #name); real arguments
#define BARRIER(name) void name(void) { barriers += omp_get_level() == 1 && !omp_get_thread_num(); \
  CALL(name, (void), ()); }
#define REGION(name, parameters, arguments) void name parameters { \
  if (omp_get_level()) { CALL(name, parameters, arguments); return; } \
  const double began = now(); barriers = 1; CALL(name, parameters, arguments); const double ended = now(); \
  if (!out) out = fopen(getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK") ?: "0", "w"); \
  fprintf(out, "%ld %ld %ld\n", (long)(1e6 * began), (long)(1e9 * (ended - began)), barriers); }
BARRIER(GOMP_barrier) BARRIER(GOMP_loop_end)
REGION(GOMP_parallel, (void *f, void *d, unsigned n, unsigned o), (f, d, n, o))
REGION(GOMP_parallel_loop_nonmonotonic_dynamic,
       (void *f, void *d, unsigned n, long a, long b, long s, long c, unsigned o), (f, d, n, a, b, s, c, o))
"""


def measure(command: list[str], ranks: int, threads: int, scratch: Path) -> None:
    """Time spent waiting for another rank is left out."""
    preloaded = ["env", f"LD_PRELOAD={scratch / 'wrapper.so'}", f"OMP_NUM_THREADS={threads}", *command]
    launcher = ["mpiexec", "-n", str(ranks), *(["--bind-to", "none"] if threads > 1 else [])]
    subprocess.run([*launcher, *preloaded, "--out", "run", "--force"], cwd=scratch, check=True, stdout=subprocess.PIPE)
    summary = json.loads((scratch / "run" / "summary.json").read_text())
    began, ended = (datetime.fromisoformat(summary[key]).timestamp() for key in ("loop_began", "loop_ended"))
    rows = [[*map(int, line.split())] for rank in range(ranks) for line in (scratch / str(rank)).open()]
    rows = [row for row in rows if began < row[0] / 1e6 < ended]
    phases = [phase for name, phase in summary["phases"].items() if name not in ("setup", "io")]
    working = sum(phase["mean"] - phase["waiting"] for phase in phases)
    alone = 1 - sum(row[1] for row in rows) / 1e9 / ranks / working
    barriers = sum(row[2] for row in rows) / ranks / summary["steps"]
    print(f"{ranks} x {threads} threads: {alone:.2%} on one thread, and {barriers:.0f} barriers a step")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    command = [str(Path(sys.argv[1]).resolve()), "run", str(Path(sys.argv[2]).resolve()), *sys.argv[3:]]
    with tempfile.TemporaryDirectory() as directory:
        compiler = ["gcc", "-O2", "-fopenmp", "-shared", "-fPIC", "-x", "c", "-", "-o", "wrapper.so"]
        subprocess.run(compiler, input=WRAPPER, text=True, cwd=directory, check=True)
        measure(command, 2, 1, Path(directory))
        measure(command, 1, 2, Path(directory))


if __name__ == "__main__":
    main()
