"""gyroshift-post equilibrium, against closed forms."""

import re
from pathlib import Path

import harness
import numpy as np
import pytest
from equilibria import B0, D_SHAPE, R0, Diverted, Solovev, geqdsk
from gyroshift_post import open_equilibrium, open_run, open_snapshot
from gyroshift_post.equilibrium.geqdsk import from_geqdsk
from gyroshift_post.equilibrium.geqdsk_file import read_geqdsk
from gyroshift_post.equilibrium.miller import from_miller
from pytest import approx
from scipy.interpolate import CubicSpline
from scipy.ndimage import label

SOLOVEV, FEW = Solovev(), (17, 32)


def errors(table):
    """Of B and q at the nodes."""
    exact_q = SOLOVEV.q(SOLOVEV.psi(table["R"], table["Z"]).mean(axis=1))
    return np.abs(table["B"] / SOLOVEV.b(table["R"], table["Z"]) - 1).max(), np.abs(table["q"] / exact_q - 1).max()


def test_solovevs_b_and_q_converge(tmp_path):
    """A quintic spline is exact for his psi, so the file is that of a code with a fixed boundary."""
    found = [
        from_geqdsk(geqdsk(tmp_path / "g", SOLOVEV, 2 * n + 1, fixed_boundary=True), nodes=(n + 1, 4 * n))
        for n in (8, 16, 32)
    ]
    at_nodes = np.array([errors(one.mapped.equilibrium) for one in found])
    between = np.array([(one.mapped.field_error, one.mapped.jacobian_error) for one in found])
    assert (at_nodes[1:] < at_nodes[:-1] / 4).all() and (between[1:] < between[:-1] / 4).all()
    assert at_nodes[-1].max() < 1e-5
    assert (found[-1].major_radius, found[-1].field) == approx((R0, B0))
    assert found[-1].q_error < 1e-3 and not found[-1].warnings


@pytest.mark.parametrize("cocos", [*range(1, 9), *range(11, 19)])
def test_every_convention_gives_the_same_plasma(tmp_path, cocos):
    """Only a word from the user can say that phi goes clockwise."""
    field, current = (-1) ** (cocos // 2), (-1) ** (cocos // 3)
    found = from_geqdsk(
        geqdsk(tmp_path / "g", SOLOVEV, 33, cocos, field, current), None if cocos % 2 else cocos, 0.99, FEW
    )
    assert (found.cocos, found.warnings) == (cocos, [])
    assert max(errors(found.mapped.equilibrium)) < 1e-3
    assert found.mapped.equilibrium.ions_drift_down == ((field > 0) == (cocos % 2 == 0))


@pytest.mark.parametrize("plasma", [SOLOVEV, Diverted()], ids=["Solovev", "diverted"])
def test_the_minor_radius_counts_the_whole_plasma_at_any_edge(tmp_path, plasma):
    r, z = np.meshgrid(np.linspace(*plasma.box[:2], 2001), np.linspace(*plasma.box[2:], 2001))
    regions = label(plasma.psi(r, z) < plasma.boundary)[0]
    flux = np.mean((regions == regions[1000, 1000]) / r) * np.ptp(r) * np.ptp(z) * (2001 / 2000) ** 2
    for edge in (0.5, 0.8, 0.99):
        found = from_geqdsk(geqdsk(tmp_path / "g", plasma), None, edge, FEW)
        assert (found.mapped.equilibrium.minor_radius, found.warnings) == (approx((flux / np.pi) ** 0.5, rel=2e-4), [])


def test_a_plasma_that_the_grid_cuts_off_gets_a_warning(tmp_path):
    cut = Solovev()
    cut.box = (0.55, 1.35, -0.45, 0.65)
    assert "a is less than" in " ".join(from_geqdsk(geqdsk(tmp_path / "g", cut), None, 0.6, FEW).warnings)


@pytest.mark.parametrize("last", [np.nan, np.inf])
def test_q_need_not_be_finite_on_the_boundary(tmp_path, last):
    file = geqdsk(tmp_path / "g", SOLOVEV, 33, q=lambda q: np.append(q[:-1], last))
    assert from_geqdsk(file, nodes=FEW).q_error < 1e-3


def test_only_a_table_is_replaced(post, smoke):
    Path("history.h5").write_bytes(before := (smoke / "history.h5").read_bytes())
    command = ["equilibrium", "miller", "--nodes", *FEW, "--q"]
    assert "replaces only a table" in post(*command, 1, "--out", "history.h5", fails=True)
    assert Path("history.h5").read_bytes() == before
    post(*command, 1)
    post(*command, 2)
    assert open_equilibrium("eq.h5")["q"] == approx(2, rel=1e-3)


def test_the_table_has_boozers_field(tmp_path):
    """Along a line, theta grows by 1 and zeta by q. B is g grad zeta + I grad theta there, which is B^2 dl/B."""
    for field in (1, -1):
        file = geqdsk(tmp_path / "g", Diverted(), 65, 1, field)
        table = from_geqdsk(file, None, 0.95, (33, 256)).mapped.equilibrium
        closed = {name: np.hstack([table[name], table[name][:, :1]])[1:] for name in ("R", "Z", "nu")}
        slope = {
            name: CubicSpline([*table.theta, 2 * np.pi], values, axis=1, bc_type="periodic")(table.theta, 1)
            for name, values in closed.items()
        }
        q, g, current, r, b = (table[name][1:].reshape(len(slope["R"]), -1) for name in ("q", "g", "I", "R", "B"))
        length = np.sqrt(slope["R"] ** 2 + slope["Z"] ** 2 + (r * (q - slope["nu"])) ** 2)
        assert b * length == approx(np.broadcast_to(g * q + current, b.shape), rel=1e-3)
        assert b * r**2 * (q - slope["nu"]) / length == approx(1, rel=1e-3)
        assert np.ptp(Diverted().psi(table["R"], table["Z"]), axis=1).max() < 1e-6


def test_millers_shape_and_q():
    table = from_miller(0.3, (1, 0.5, 2), 1.8, 0.4, 0.03, (33, 256)).equilibrium
    r, z = table["R"], table["Z"]
    half = np.ptp(r, axis=1) / 2
    assert (half[-1], z[-1].max(), r[-1].mean() < 1) == approx((0.3, 0.54, True), rel=1e-3)
    assert r[-1].max() - 0.3 == approx(0.97)
    assert (0.97 - r[-1, z[-1].argmax()]) / 0.3 == approx(0.4, abs=0.02)
    assert table["q"] == approx(np.polyval([2, 0.5, 1], half / 0.3), rel=1e-4)
    toroidal_flux = np.sum(np.log((r + np.roll(r, 1, 1)) / 2) * (z - np.roll(z, 1, 1)), axis=1) / (2 * np.pi)
    assert toroidal_flux == approx((table.minor_radius * table.radius) ** 2 / 2, rel=1e-3)


def test_the_shipped_table_is_what_its_deck_says(post, figures):
    (line,) = [line for line in (harness.INPUTS / "shaped.nml").read_text().splitlines() if "gyroshift-post" in line]
    assert "relative errors" in post(*line.split()[2:])
    made, shipped = open_equilibrium("d-shape.h5"), open_equilibrium(D_SHAPE)
    assert all(made[name] == approx(shipped[name], abs=1e-9) for name in shipped.datasets)
    assert "d-shape.png" in figures


def test_a_file_as_it_is_really_saved(post, tmp_path):
    text = geqdsk(tmp_path / "g000.01", SOLOVEV, 33).read_text()
    assert "COCOS 1" in post("equilibrium", "geqdsk", "g000.01", "--nodes", *FEW, "--out", "clean.h5")
    Path("g.json").write_bytes(
        ("\n" + text.replace("E+", "D+").replace("E-", "d-")).replace("\n", " \r\n").encode("utf-16")
    )
    post("equilibrium", "geqdsk", "g.json", "--nodes", *FEW, "--out", "other.h5")
    assert (open_equilibrium("other.h5")["B"] == open_equilibrium("clean.h5")["B"]).all()


@pytest.mark.parametrize(
    ("changes", "flags", "cause"),
    [
        ({"q": lambda q: 3 * q}, "", "contradicts itself"),
        ({}, "--cocos 11", "has the whole flux, but this file has not"),
        ({}, "--cocos 9", "1 to 8 or 11 to 18"),
        ({}, "--edge 1.2", "from 0.5 to 1"),
        ({}, "--nodes 4000 4000", "65,792 nodes"),
        ({}, "--out g", "would write over g"),
        ({"psi": lambda psi: psi[:500]}, "", "truncated"),
        ({"psi": lambda psi: np.where(psi == psi[600], np.nan, psi)}, "", "its psi has numbers that are not finite"),
        ({"q": lambda q: np.where(q == q[5], np.inf, q)}, "", "its q has numbers that are not finite"),
        ({"psi": lambda psi: psi + 0.1 * (psi - 0.37 > 0.1) * np.sin(60 * psi)}, "", "not nested"),
        (dict.fromkeys(["axis", "header"], lambda values: values + 0.5 * (values == R0)), "", "no magnetic axis"),
        ({"fpol": np.zeros_like}, "", "fpol is 0"),
    ],
)
def test_a_bad_geqdsk_is_refused(post, tmp_path, changes, flags, cause):
    geqdsk(tmp_path / "g", SOLOVEV, 33, **changes)
    message = post("equilibrium", "geqdsk", "g", *flags.split(), fails=True)
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["g"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("geqdsk nothing", "No such file"),
        (f"geqdsk {D_SHAPE}", "not G-EQDSK"),
        (f"geqdsk {harness.SMOKE}", "not G-EQDSK"),
        ("miller --q 1 -2", "q falls to -1"),
        ("miller --q 1 --elongation nan", "elongation must be"),
        ("miller --q 1 --shift 0.3", "not nested"),
    ],
)
def test_other_bad_input_is_refused(post, tmp_path, arguments, cause):
    assert cause in post("equilibrium", *arguments.split(maxsplit=1 if "/" in arguments else -1), fails=True)
    assert not list(tmp_path.iterdir())


def test_the_figures_of_a_shaped_run_follow_its_shape(post, tmp_path, figures):
    keys = [f"equilibrium={D_SHAPE}", "ndiag=1", "track_particles=1", "nptrack=3"]
    harness.run(harness.SMOKE, tmp_path / "run", *keys)
    run, table = open_run("run"), open_equilibrium(D_SHAPE)
    assert run.ring_q == approx(np.interp(run.radius, table.radius, table["q"]), rel=1e-3)
    post("report", "run")
    post("tracers", "run")
    post("spectrum", "run")
    assert open_snapshot(sorted(Path("run/snapshots").iterdir())[-1]).phi.any()
    assert np.abs(figures["orbits.png"].axes[0].get_ylim()).max() > 1.2 * np.ptp(table["R"][-1]) / 2


def header(*changes):
    """Edits of a file's 20 numbers, as (place, new value or the place that has it)."""

    def edit(lines):
        words = [line[i : i + 16] for line in lines[1:5] for i in range(0, 80, 16)]
        edited = dict(enumerate(words)) | {i: words[v] if type(v) is int else f"{v:16.9E}" for i, v in changes}
        return [lines[0], *("".join(edited[i + j] for j in range(5)) for i in range(0, 20, 5)), *lines[5:]]

    return edit


def with_boundary(lines):
    t = np.linspace(0, 2 * np.pi, 40)
    r = np.sqrt(1 + 2 * SOLOVEV.edge * np.cos(t))
    points = zip(R0 * r, 0.11 + R0 * SOLOVEV.kappa * SOLOVEV.edge * np.sin(t) / r, strict=True)
    return [*lines[:-1], "   40    0", *(f"{x:16.9E}{y:16.9E}" for x, y in points)]


FORMS = {
    "zero copies": header((11, 0.0), (13, 0.0), (15, 0.0), (17, 0.0)),
    "exchanged copies": header((11, 8), (17, 7)),
    "a stale second copy": lambda lines: with_boundary(header((17, 0.69))(lines)),
    "a stale first copy": lambda lines: with_boundary(header((8, 0.69))(lines)),
    "no axis": header((5, 0.0), (6, 0.0)),
    "sizes alone": lambda lines: ["33 33", *lines[1:]],
    "a note after the sizes": lambda lines: [lines[0] + "  run 7 of 12", *lines[1:]],
    "a long exponent": lambda lines: [line.replace("0.000000000E+00", "0.150000000-103") for line in lines],
    "NUL in a trailer": lambda lines: [*lines, ' &OUT1 NAME="a\0\0" /'],
    "touching numbers": lambda lines: [lines[0], *(re.sub(r" (\d\.\d+)E", r"\g<1>0E", line) for line in lines[1:])],
    "one number a line": lambda lines: [lines[0], *re.findall(r"-?\d\.\d+E...", "".join(lines[1:]))],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_file_gives_the_same_plasma(tmp_path, form):
    file = geqdsk(tmp_path / "g", SOLOVEV, 33)
    clean = from_geqdsk(file, nodes=FEW).mapped.equilibrium
    file.write_text("\n".join(FORMS[form](file.read_text().splitlines())))
    found = from_geqdsk(file, nodes=FEW)
    assert found.warnings == [] and found.mapped.equilibrium["B"] == approx(clean["B"], rel=1e-7)
    assert found.mapped.equilibrium.minor_radius == approx(clean.minor_radius, rel=1e-7)


def test_sizes_that_touch(tmp_path):
    numbers = [0.5, 1, 1, 1, 0, 1.2, 0, 1, 0, 1, *[0] * 10, *[1] * (4 * 16 + 16 * 1025 + 16)]
    (tmp_path / "g").write_text(f"{'EFIT':48}   3  161025\n" + " ".join(map(str, numbers)))
    assert read_geqdsk(tmp_path / "g").psi.shape == (16, 1025)


def test_psi_may_be_noisy_and_unknown_outside_the_plasma(tmp_path):
    def spoil(psi):
        noisy = psi + 3e-5 * np.random.default_rng(1).standard_normal(psi.size)
        return np.where(psi > 0.37 + 1.6 * B0 * R0**2 * SOLOVEV.boundary, np.nan, noisy)

    found = from_geqdsk(geqdsk(tmp_path / "g", SOLOVEV, 129, psi=spoil), nodes=FEW)
    assert "psi is noisy" in found.warnings[0] and max(errors(found.mapped.equilibrium)) < 0.01


@pytest.mark.parametrize(
    ("title", "down"),
    [
        ("EFIT", False),
        ("FROM CHEASE BUT COCOS=02 ,SI UNITS20230125", True),
        ("CHEASE", True),
        ("CHEASE COCOS=1", False),
    ],
)
def test_the_files_own_word_settles_the_drift_or_else_the_assumption_is_named(tmp_path, post, title, down):
    file = geqdsk(tmp_path / "g", Diverted())
    file.write_text(f"{title:48}" + file.read_text()[48:])
    said = post("equilibrium", "geqdsk", "g", "--nodes", *FEW)
    assert open_equilibrium("eq.h5").ions_drift_down == down
    assert ("assumed" in said) == (title == "EFIT")


def test_the_plasma_can_be_recognised(tmp_path, post):
    geqdsk(tmp_path / "g", SOLOVEV, 33)
    said = post("equilibrium", "geqdsk", "g", "--nodes", 33, 64)
    q95 = SOLOVEV.q(np.array([0.95 * SOLOVEV.boundary]))[0]
    assert float(re.search(r"q95 ([\d.]+)", said)[1]) == approx(q95, rel=2e-3) and "assumed" not in said
    said = post(
        "equilibrium", "miller", "--q", 1, 0, 2, "--elongation", 1.7, "--triangularity", -0.3, "--nodes", 33, 64
    )
    shape = re.search(r"boundary: elongation (\S+), triangularity (\S+), q (\S+), shear (\S+)", said).groups()
    assert [float(word) for word in shape] == approx([1.7, -0.3, 3, 4 / 3], rel=0.03)


def test_a_run_takes_the_size_of_the_files_machine(tmp_path, post):
    geqdsk(tmp_path / "g", SOLOVEV, 33)
    post("equilibrium", "geqdsk", "g", "--nodes", *FEW)
    Path("deck").write_text("&input_parameters equilibrium='eq.h5' mpsi=8 mthetamax=32 mzetamax=4 nmode=1 mstep=8 /")
    harness.run("deck", "own", ranks=2)
    assert (open_run("own").deck["r0"], open_run("own").deck["b0"]) == approx((100 * R0, 1e4 * B0))
    assert "deck's machine" not in post("fit", "own", "--units", "si")
    harness.run("deck", "other", "r0=50")
    assert "deck's machine, with R0 = 0.5 m" in post("fit", "other", "--units", "si")
