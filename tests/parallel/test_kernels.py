"""The plain kernels in whole runs; `gyroshift capture`, and its replay by gyroshift-kernels."""

import random
import shutil
import struct
import subprocess

import pytest
from gyroshift_post import open_run
from harness import BUILD, INPUTS, ROOT, SMOKE, gyroshift, run

EVERYTHING = ["mstep=2", "nhybrid=1", "ncycle=2", "aelectron=0.01", "paranl=1", "flow1=0.3", "mzetamax=6", "nmode=0"]
SHAPES = {"circles": [], "table": [f"equilibrium={INPUTS / 'd-shape.h5'}", f"profiles={INPUTS / 'profiles.h5'}"]}
TEXT_BYTES = 4096


def replay(*arguments, status=0, program=BUILD / "bin" / "gyroshift-kernels"):
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    out = tmp_path_factory.mktemp("capture")
    gyroshift("capture", SMOKE, "mstep=1", "mzetamax=2", "nmode=0", "--out", out, single=False)
    return out


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_plain_kernels_give_the_vector_answer_and_the_same_bits_on_any_layout(tmp_path, shape, single):
    keys = [*EVERYTHING, *SHAPES[shape], "tauii=1", "msnap=0"]
    vector = run(SMOKE, tmp_path / "vector", *keys, single=single)
    whole = run(SMOKE, tmp_path / "whole", *keys, "kernels=plain", single=single)
    run(SMOKE, tmp_path / "cut", *keys, "kernels=plain", "mstep=1", "nradial_dom=2", ranks=4, single=single)
    cut = run(SMOKE, tmp_path / "cut", *keys, "kernels=plain", "--resume", ranks=3, threads=2, single=single)
    assert cut["checksum"] == whole["checksum"] != vector["checksum"] and whole["kernels"] == "plain"
    for name in ("phi_rms", "weight_rms", "chi_i"):
        plain, tuned = (getattr(open_run(tmp_path / kind), name)[-1] for kind in ("whole", "vector"))
        assert plain == pytest.approx(tuned, rel=1e-3 if single else 1e-6), name


@pytest.mark.parametrize("kernels", ["plain", "vector"])
@pytest.mark.parametrize("shape", SHAPES)
def test_narrow_tiles_hold_every_gyro_ring(tmp_path, shape, kernels):
    keys = [*EVERYTHING, *SHAPES[shape], f"kernels={kernels}", "tauii=0.01", "mpsi=60", "mzetamax=1", "a0=0.05"]
    whole, tiled = (run(SMOKE, tmp_path / str(threads), *keys, threads=threads, single=True) for threads in (1, 16))
    assert whole["checksum"] == tiled["checksum"]


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_capture_replays_with_both_kinds_in_both_precisions(tmp_path, shape, single):
    keys = [*EVERYTHING, *SHAPES[shape], "nradial_dom=2"]
    log = gyroshift("capture", SMOKE, *keys, "--out", tmp_path, ranks=4, single=single).stdout
    assert run(SMOKE, tmp_path / "run", *keys, ranks=2, single=single)["checksum"] in log
    for program in ("gyroshift-kernels", "gyroshift-kernels-single"):
        rows = replay(tmp_path, program=BUILD / "bin" / program).stdout.splitlines()[2:]
        assert len(rows) == 12 and all(row.endswith("right") for row in rows)
        assert all(float(figure) > 0 for row in rows for figure in row.split()[-6:-2])
    rows = replay(tmp_path, "--kernels", "plain").stdout.splitlines()[2:]
    assert [row.split()[-7] for row in rows] == ["plain"] * 6


def test_a_damaged_capture_is_refused(captured, tmp_path):
    whole, choose = (captured / "kernels.capture").read_bytes(), random.Random(1)
    places = [0, TEXT_BYTES + 40, len(whole) - 1, *choose.sample(range(len(whole)), 12)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << choose.randrange(8)]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, *(whole[:at] for at in places), whole + b"\0"]:
        (tmp_path / "kernels.capture").write_bytes(damaged)
        assert "is damaged or truncated" in replay(tmp_path, status=2).stderr


def test_a_capture_of_a_later_format_says_so(tmp_path):
    text, checksum = b"gyroshift capture, format_version = 2".ljust(TEXT_BYTES), 1
    for (word,) in struct.iter_unpack("Q", text):
        checksum ^= word
        checksum ^= checksum << 13 & 2**64 - 1
        checksum ^= checksum >> 7
        checksum ^= checksum << 17 & 2**64 - 1
    (tmp_path / "kernels.capture").write_bytes(text + struct.pack("Q", checksum))
    assert "newer gyroshift" in replay(tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "no directory"), (["absent"], "cannot be opened"), ([".", "--kernels", "gpu"], "not 'gpu'")],
)
def test_a_bad_command_line(arguments, cause):
    assert cause in replay(*arguments, status=2).stderr


def test_a_capture_needs_a_step(tmp_path):
    assert "at least one step" in gyroshift("capture", SMOKE, "mstep=0", "--out", tmp_path, status=2).stderr


def test_the_kernels_build_alone_and_a_wrong_one_is_caught(captured, tmp_path):
    for part in ("app", "cmake", "python/src", "src/numbers", "src/kernels", "src/replay"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    ring = tmp_path / "src" / "kernels" / "plain" / "gyro_ring.f90"
    ring.write_text(ring.read_text().replace("sqrt(2*mu", "sqrt(2.00001_wp*mu"))
    configure = ["cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DGYROSHIFT_KERNELS_ONLY=ON"]
    subprocess.run([*configure, "-DCMAKE_BUILD_TYPE=Debug"], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "build", "--target", "gyroshift-kernels", "-j2"], check=True)
    program = tmp_path / "build" / "bin" / "gyroshift-kernels"
    assert replay(captured, "--kernels", "plain", program=program, status=1).stdout.count("WRONG") == 3
    assert replay(captured, "--kernels", "vector", program=program).stdout.count("right") == 3
    for built in (program, BUILD / "bin" / "gyroshift-kernels"):
        libraries = subprocess.run(["ldd", built], capture_output=True, text=True, check=True).stdout
        assert not any(name in libraries for name in ("libmpi", "petsc", "hdf5", "libcaf", "fftw"))
