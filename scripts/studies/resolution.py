#!/usr/bin/env python3
"""Holds the rule for a resolved mode to cases that did not go into it. See docs/resolution.md."""

import sys

from campaign import Case, complete, new_parser, show
from gyroshift_post import fit_mode
from gyroshift_post.commands.shared import save_csv
from gyroshift_post.equilibrium.miller import from_miller
from gyroshift_post.resolution import ALLOWED, combined, errors

#: Each plasma's keys, and a nodes count and time step at which it is near the rule's limit.
PLASMAS = {
    "steep density": ("nmode=5 kappati=11 kappan=3.5 end_time=40", 144, 0.1),
    "q = 2": ("nmode=3 q0=1.4 q2=2.4 kappati=8 end_time=50", 128, 0.25),
    "q = 1.1": ("nmode=6 q0=0.75 q2=1.4 kappati=9 end_time=60", 176, 0.1),
    "hot electrons": ("nmode=4 tite=0.15 end_time=30", 80, 0.08),
    "helium": ("nmode=6 qion=2 aion=4 end_time=40", 160, 0.2),
    "negative triangularity": ("nmode=6 equilibrium={table} end_time=50 kappati=8", 144, 0.15),
    "trapped electrons": ("nmode=3 nhybrid=2 ncycle=5 kappate=9 kappati=8 end_time=24 mecell=4", 96, 0.1),
}


def main() -> None:
    arguments = new_parser(__doc__, "resolution.csv").parse_args()
    table = arguments.runs.absolute() / "negative.h5"
    from_miller(0.358, (0.854, 0, 2.184), 1.4, -0.3, nodes=(33, 64)).equilibrium.save(table, {})
    cases, references = {}, {}
    for name, (keys, nodes, dt) in PLASMAS.items():
        plasma = keys.format(table=table)
        references[name] = Case("resolution", f"{plasma} mthetamax={3 * nodes} mpsi=24 micell=3 dt={dt / 1.5:.3g}")
        for share in (0.75, 1.25):
            cases[name, share] = Case("resolution", f"{plasma} mthetamax={round(share * nodes)} dt={dt}")
    runs = complete([*references.values(), *cases.values()], arguments)
    rows = []
    for (name, _), case in cases.items():
        run, fit, reference = runs[case], fit_mode(runs[case]), fit_mode(runs[references[name]])
        expected = combined(errors(run, fit.n, fit.gamma))
        rows.append(
            {"plasma": name, "mthetamax": run.deck["mthetamax"], "gamma": fit.gamma, "fine": reference.gamma}
            | {"error": 1 - fit.gamma / reference.gamma, "rule": expected / (fit.gamma + expected)}
            | {"clean": int(fit.clean), "fine_clean": int(reference.clean)}
        )
    show("Growth rates in v_ti/R0, and their errors as shares", rows)
    save_csv(rows, arguments.out)
    if any(row["clean"] and abs(float(str(row["error"]))) > ALLOWED for row in rows):
        sys.exit("a clean rate is off by more than the rule allows")


if __name__ == "__main__":
    main()
