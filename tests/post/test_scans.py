"""`fit --against` and ensembles, on made-up runs."""

import csv
from pathlib import Path

import harness
import numpy as np
from gyroshift_post import examine, open_run, scan_against
from pytest import approx

TIME = np.linspace(0, 60, 121)


def rows_of(name):
    with Path(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def growing(made_up, gamma, **keys):
    name = "-".join(map(str, keys.values()))
    return made_up(TIME, np.exp((gamma + 0.5j) * TIME), omega=-0.5, name=name, **keys)


def test_rates_against_a_key(post, figures, made_up):
    runs = [growing(made_up, 0.03 * k / t, kappati=k, tite=t, mstep=10 * k) for k in (9, 5, 7) for t in (1, 2)]
    post("fit", *(run.path for run in runs), "--against", "kappati")
    assert {(row["run"], row["kappati"]) for row in rows_of("fit.csv")} == {
        (str(run.path), str(run.deck["kappati"])) for run in runs
    }
    gammas = [row for row in rows_of("scan.csv") if row["quantity"] == "gamma"]
    assert [(row["curve"], row["kappati"]) for row in gammas] == [(f"tite={t}", k) for t in "12" for k in "579"]
    assert [float(row["value"]) for row in gammas] == approx([0.15, 0.21, 0.27, 0.075, 0.105, 0.135])
    drawn = figures["scan.png"].axes[0].containers[0].lines[0]
    assert drawn.get_xydata().astype(float) == approx(np.array([[5, 0.15], [7, 0.21], [9, 0.27]]))


def test_seeds_are_an_ensemble_with_the_error_of_their_spread(post, made_up):
    levels = {(6, 1): 1, (6, 2): 2, (6, 3): 6, (8, 1): 5}
    runs = [
        made_up(TIME, chi_i=chi + 0.1 * np.sin(5 * TIME), name=f"{k}-{seed}", nonlinear=1, kappati=k, seed=seed)
        for (k, seed), chi in levels.items()
    ]
    findings = [examine(run) for run in runs]
    three, one = scan_against(findings, "kappati").points
    assert (three.place, three.runs, three.value, three.error) == approx((6, 3, 3, (7 / 3) ** 0.5), rel=1e-3)
    assert (one.place, one.runs, one.value, one.error) == (8, 1, findings[3].chi.mean, findings[3].chi.error)
    assert [point.runs for point in scan_against(findings[:3], "seed").points] == [1, 1, 1]
    assert "+- 1.5      3  kappati=6" in post("fit", *(run.path for run in runs))
    assert [(row["curve"], row["runs"]) for row in rows_of("scan.csv")] == [("kappati=6", "3"), ("kappati=8", "1")]


def test_a_run_given_twice_is_no_ensemble(made_up):
    found = examine(growing(made_up, 0.2, kappati=7, seed=1))
    scan = scan_against([found, found], "kappati")
    assert [point.runs for point in scan.points] == [1, 1] and "is in no ensemble" in scan.notes[0]


def test_keys_that_follow_the_scanned_one_part_no_curves(made_up):
    runs = [growing(made_up, 0.2, r0=size, mpsi=size, n=size // 5) for size in (40, 80, 120)]
    scan = scan_against([examine(run) for run in runs], "R0")
    assert {point.curve for point in scan.points} == {""}
    assert scan.notes == ["with R0 the runs also change mpsi, nmode, mmode"]


def test_text_and_modes_can_be_scanned_and_converted(post, made_up):
    runs = [growing(made_up, 0.2, shifter=name, n=n, kappan=2) for name, n in (("a$b$", 3), ("mpi-ss", 4))]
    post("fit", *(run.path for run in runs), "--against", "shifter", "--format", "svg")
    assert [row["shifter"] for row in rows_of("fit.csv")] == ["a$b$", "mpi-ss"] and Path("scan.svg").exists()
    assert "v_ti/L_n" in post("fit", *(run.path for run in runs), "--against", "nmode", "--units", "cyclone")
    first = rows_of("fit.csv")[0]
    assert [float(first[name]) for name in ("nmode", "gamma", "omega", "t_end")] == approx([3, 0.1, -0.25, 120])
    assert float(rows_of("scan.csv")[0]["value"]) == approx(0.1)


def test_times_are_those_that_took_effect(post, tmp_path):
    for name, step in {"a": "tstep=0.5", "b": "dt=0.05"}.items():
        harness.run(harness.SMOKE, tmp_path / name, step, "kappati=5", "end_time=0.5", "ndiag=4")
    for key, expected in {"dt": [0.1, 0.05], "tstep": [0.5, 0.25], "end_time": [0.5, 0.5]}.items():
        post("fit", "a", "b", "--against", key)
        assert {row["run"]: float(row[key]) for row in rows_of("fit.csv")} == dict(zip("ab", expected, strict=True))


def test_without_a_gradient_there_is_no_chi(made_up):
    found = examine(made_up(TIME, nonlinear=1, kappati=0))
    assert "needs a temperature gradient" in found.notes[-1] and not scan_against([found], "kappati").points


def test_a_chi_of_noise_is_marked(post, tmp_path):
    harness.run(harness.SMOKE, tmp_path / "run", "kappati=0.01", "dt=0.05", "mstep=40", "ndiag=1")
    found = examine(open_run("run"))
    assert found.noise.taken_over and not found.chi.rising
    assert "chi_i ?" in post("fit", "run", "--against", "kappati") and rows_of("scan.csv")[0]["sound"] == "0"


def test_an_unknown_key_is_refused_before_anything_is_written(post, made_up):
    run = growing(made_up, 0.2, kappati=7)
    assert "no key kapati; did you mean kappati?" in post("fit", run.path, "--against", "kapati", fails=True)
    assert not Path("fit.csv").exists()


def test_no_earlier_scan_stays_beside_new_results(post, tmp_path, smoke):
    (tmp_path / "scan.csv").write_text("the user's own")
    post("fit", smoke)
    assert (tmp_path / "scan.csv").read_text() == "the user's own"
    post("fit", smoke, "--against", "kappati")
    assert (tmp_path / "scan.png").exists()
    post("fit", smoke)
    assert not list(tmp_path.glob("scan.*"))
