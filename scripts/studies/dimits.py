#!/usr/bin/env python3
"""The Dimits shift: growth rate and ion heat diffusivity against R0/L_T, at a/rho = 125. See docs/physics.md."""

import numpy as np
from campaign import BASE, CONVERGENCE, Case, complete, new_parser, show, transport
from gyroshift_post import units_of
from gyroshift_post.commands.shared import save_csv, save_figure
from gyroshift_post.figures.style import new_figure
from gyroshift_post.growth import fit_series

NONLINEAR = {k: BASE if k == 6.9 else Case(BASE.deck, f"kappati={k}") for k in (5.3, 6, 6.9, 8, 9)}
LINEAR = {k: Case(BASE.deck, f"kappati={k} nonlinear=0 micell=2 end_time=70") for k in (4.6, 5, 5.5, 6, 6.9)}
LINEAR_THRESHOLD, NONLINEAR_THRESHOLD, LARGEST_CHI = 4.0, 6.0, 15.4  # of Dimits et al. 2000


def published(gradient: float) -> float:
    return LARGEST_CHI * max(1 - NONLINEAR_THRESHOLD / gradient, 0)


def main() -> None:
    arguments = new_parser(__doc__, "dimits.png").parse_args()
    runs = complete([*reversed(CONVERGENCE.values()), *NONLINEAR.values(), *LINEAR.values()], arguments)
    rates = []
    for k, case in LINEAR.items():  # on the nonlinear runs' grid, since the shift is between the thresholds of one grid
        fit, per_rate = fit_series(runs[case]), units_of(runs[case], "cyclone").rate.factor
        rates.append({"kappati": k, "gamma": fit.gamma * per_rate, "error": fit.gamma_error * per_rate})
        rates[-1]["clean"] = int(fit.clean)
    chis = [{"kappati": k, **transport(runs[c], "cyclone"), "published": published(k)} for k, c in NONLINEAR.items()]
    checks = [{"run": name, **transport(runs[case], "cyclone")} for name, case in CONVERGENCE.items()]
    show("Growth rates in v_ti/L_n", rates)
    show("chi_i in rho_i^2 v_ti/L_n", chis)
    show("Convergence at R0/L_T = 6.9", checks)

    figure, (left, right) = new_figure(1, 2, (5.2, 4.0))
    place, gamma, error, clean = np.array([list(row.values()) for row in rates]).T
    left.errorbar(place, gamma, error, fmt="o", capsize=3, mfc="white")
    left.plot(place[clean > 0], gamma[clean > 0], "C0o", zorder=3)
    if len(lowest := np.flatnonzero(clean)[:3]) > 1:
        slope, offset = np.polyfit(place[lowest], gamma[lowest], 1)
        print(f"\nA line through the lowest clean rates reaches 0 at R0/L_T = {-offset / slope:.2f}")
        ends = np.array([-offset / slope, place[lowest[-1]]])
        left.plot(ends, offset + slope * ends, "C0--", linewidth=1)
    left.axvline(LINEAR_THRESHOLD, color="black", linestyle="dotted", label="linear threshold, Dimits et al.")
    left.set(ylabel=r"growth rate $\gamma$ [$v_{ti}/L_n$]", ylim=(0, None))
    gradients = np.linspace(LINEAR_THRESHOLD, max(NONLINEAR) + 0.5, 200)
    right.plot(gradients, [published(k) for k in gradients], "k", label="fit of Dimits et al., flux tube")
    chi, error = (np.array([row[name] for row in chis]) for name in ("chi_i", "chi_i_error"))
    right.errorbar(list(NONLINEAR), chi, error, fmt="o", capsize=3, label=r"gyroshift, $a/\rho$ = 125")
    steep = np.array(list(NONLINEAR)) > NONLINEAR_THRESHOLD
    slope, largest = np.polyfit(1 / np.array(list(NONLINEAR))[steep], chi[steep], 1)
    print(f"Above their threshold, their form fits as chi_i = {largest:.3g} (1 - {-slope / largest:.2f} L_T/R0)")
    right.plot(gradients, np.fmax(largest + slope / gradients, 0), "C0--", linewidth=1, label="the same form, fitted")
    right.set(ylabel=r"$\chi_i$ [$\rho_i^2 v_{ti}/L_n$]")
    for axes in (left, right):
        axes.set_xlabel("$R_0/L_T$")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    save_figure(figure, arguments.out)
    save_csv([*rates, *chis, *checks], arguments.out.with_suffix(".csv"))


if __name__ == "__main__":
    main()
