"""Follows "Adding one" in docs/shifters.md in a copy of the source."""

import json
import os
import re
import shutil
import subprocess

from gyroshift_post.model.case import Case
from gyroshift_post.model.plan import read_deck
from gyroshift_post.model.shift import SHIFTERS, shifter_of
from harness import MPIEXEC, ROOT, SMOKE, environment


def test_an_added_shifter_is_known_by_its_traits(tmp_path):
    for part in ("app", "cmake", "src", "python/src", "inputs", "docs"):
        shutil.copytree(ROOT / part, tmp_path / part)
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, tmp_path)
    folder = tmp_path / "src" / "shift"
    (folder / "my_shifter.f90").write_text((folder / "mpi_ss.f90").read_text().replace("mpi_ss", "my_shifter"))
    (lines,) = re.findall(r"```fortran\n(.*?)```", (ROOT / "docs" / "shifters.md").read_text(), re.DOTALL)
    lines += lines.replace("my-shifter", "my-rma").replace("my_shifter_t", "mpi_rma_t")
    factory = (folder / "factory.F90").read_text()
    factory = factory.replace("  use gs_route", "  use gs_my_shifter, only: my_shifter_t\n  use gs_route")
    (folder / "factory.F90").write_text(factory.replace("  end subroutine fill", lines + "  end subroutine fill"))
    build = tmp_path / "build"
    subprocess.run(
        ["cmake", "-S", tmp_path, "-B", build, "-DCMAKE_BUILD_TYPE=Debug", "-DBUILD_TESTING=OFF"], check=True
    )
    subprocess.run(["cmake", "--build", build, "--target", "gyroshift", "-j", str(os.cpu_count())], check=True)
    program = build / "bin" / "gyroshift"

    def said(*arguments, tcp=False):
        command = [MPIEXEC, "-n", "4", program, *arguments]
        return subprocess.run(command, env=environment(tcp=tcp), capture_output=True, text=True, check=True).stdout

    assert said("selftest", "cases=7", "--shifters", "my-shifter,my-rma").count(" pass: ") == 2
    log = said("compare", SMOKE, "--shifters", "my-rma", "--steps", "1", "--rounds", "1", "--out", tmp_path, tcp=True)
    assert "one-sided calls are an emulation" in log
    assert json.loads((tmp_path / "compare.json").read_text())["shifters"][0]["calls"]["puts"] > 0
    for name, like in (("my-shifter", "mpi-ss"), ("my-rma", "mpi-rma")):
        assert shifter_of(Case(read_deck(SMOKE, [f"shifter={name}"], str(program)))) is SHIFTERS[like]
