"""Makes several runs of the program, so that a repeat goes on where it was."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .errors import PostError
from .run import Run, open_run

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def complete(
    arguments: Mapping[str, Sequence[str | Path]], folder: Path, program: Path | str, launcher: str = "", jobs: int = 1
) -> dict[str, Run]:
    """Each run has a name in the folder, and its deck and overrides. On Ctrl-C the runs stop with a checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    going: list[subprocess.Popen[bytes]] = []
    stops: list[str] = []

    def stop(reason: str) -> None:
        stops.append(reason)
        for process in going:
            process.send_signal(signal.SIGUSR1)

    def make(place: int, name: str) -> None:
        if stops:
            return
        began, log, label = time.monotonic(), folder / f"{name}.log", f"[{place}/{len(arguments)}] {name}"
        print(f"{label}: running; its log is {log}\n", end="", flush=True)  # in one piece, beside other threads
        with log.open("ab") as file:
            process = subprocess.Popen(
                [*shlex.split(launcher), program, "run", *arguments[name], "--out", folder / name, "--resume"],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
                env={"OMP_NUM_THREADS": "1", **os.environ} if jobs > 1 else None,
                start_new_session=True,  # mpirun would kill its ranks a second after Ctrl-C
            )
            going.append(process)
            file.write(complaints := process.communicate()[1])
        if process.returncode and not stops:
            stop(f"{name} failed; see {log}: {cause_in(complaints.decode(errors='replace'))}")
        elif not stops:
            print(f"{label}: done in {time.monotonic() - began:.0f} s\n", end="", flush=True)

    handlers = [signal.signal(number, lambda *_: stop("stopped")) for number in STOP_SIGNALS]
    try:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(make, range(1, len(arguments) + 1), arguments))
    finally:
        for number, handler in zip(STOP_SIGNALS, handlers, strict=True):
            signal.signal(number, handler)
    runs = {} if stops else {name: open_run(folder / name) for name in arguments}
    stops += [f"{name} stopped early" for name, run in runs.items() if not (run.summary or {}).get("completed")]
    if stops:
        raise PostError(f"{stops[0]}; the same command goes on from here")
    return runs


def cause_in(complaints: str) -> str:
    """The program's own lines of standard error, or else the launcher's."""
    own = [line.partition("gyroshift: error: ")[2] for line in complaints.splitlines()]
    return "; ".join(filter(None, own)) or " ".join(complaints.replace("---", "").split())[:500]
