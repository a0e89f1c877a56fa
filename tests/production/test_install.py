"""`cmake --install` and CPack give a program, decks and docs that need nothing of the checkout."""

import re
import subprocess

import pytest
from harness import BUILD, ROOT, environment


def call(*line, **options):
    return subprocess.run(list(map(str, line)), check=True, capture_output=True, text=True, **options).stdout


def installed(directory):
    call("cmake", "--install", BUILD, "--prefix", directory / "prefix")
    return (directory / "prefix").rename(directory / "moved")


def unpacked(directory):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", directory, cwd=directory)
    (package,) = directory.glob("gyroshift-*.tar.gz")
    call("tar", "-xf", package, "-C", directory)
    return directory / package.name.removesuffix(".tar.gz")


@pytest.mark.parametrize("deliver", [installed, unpacked])
def test_delivery_stands_alone(tmp_path, deliver):
    prefix = deliver(tmp_path)
    decks = prefix / "share" / "gyroshift" / "inputs"
    for program in (prefix / "bin" / "gyroshift", prefix / "bin" / "gyroshift-single"):
        assert str(ROOT) not in call("ldd", program).replace(str(tmp_path), "")
        assert "checksum" in call(program, "run", decks / "smoke.nml", "--force", cwd=tmp_path, env=environment())
    assert {deck.name for deck in decks.iterdir()} == {deck.name for deck in (ROOT / "inputs").iterdir()}
    manual = prefix / "share" / "doc" / "gyroshift"
    assert (manual / "docs" / "running.md").exists()
    for page in manual.rglob("*.md"):
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|png|svg))", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.parametrize("macros", [["PETSC_USE_COMPLEX", "PETSC_USE_REAL_DOUBLE"], ["PETSC_USE_REAL_SINGLE"]])
def test_cmake_refuses_a_petsc_without_real_doubles(tmp_path, macros):
    (tmp_path / "petscconf.h").write_text("".join(f"#define {name} 1\n" for name in macros))
    (tmp_path / "PETSc.pc").write_text(f"Name: PETSc\nDescription:\nVersion: 3.18\nCflags: -I{tmp_path}\n")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        call("cmake", "-S", ROOT, "-B", tmp_path / "build", env={**environment(), "PKG_CONFIG_PATH": str(tmp_path)})
    assert "is complex or not in double precision" in " ".join(refusal.value.stderr.split())


def test_cmake_refuses_a_petsc_that_is_too_old(tmp_path):
    (tmp_path / "PETSc.pc").write_text("Name: PETSc\nDescription:\nVersion: 3.15.5\n")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        call("cmake", "-S", ROOT, "-B", tmp_path / "build", env={**environment(), "PKG_CONFIG_PATH": str(tmp_path)})
    assert "is 3.15.5; gyroshift needs 3.17" in " ".join(refusal.value.stderr.split())
