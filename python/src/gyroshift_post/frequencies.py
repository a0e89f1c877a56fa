"""The frequencies that a run's deck allows, in v_ti/R0. They say whether its rows are close enough to follow a wave."""

import math

from .run import Run


def geodesic_acoustic_frequency(run: Run) -> float:
    """Sugama and Watanabe's expansion, on the middle ring. In a mixture it is a bound."""
    t = _electron_response(run)
    square = (7 + 4 * t) / 2 * (1 + 2 * (23 + 16 * t + 4 * t**2) / (run.q_middle * (7 + 4 * t)) ** 2)
    return run.fastest_ion * math.sqrt(square)


def highest_frequency(run: Run, mode: int) -> float:
    """A generous estimate for one mode: its diamagnetic and magnetic drifts, its rotation and its sound wave."""
    n, m, q, t = int(run.mode_n[mode]), int(run.mode_m[mode]), run.q_middle, _electron_response(run)
    kappan, kappati = (abs(run.deck.get(key, 0)) for key in ("kappan", "kappati"))
    k_rho = max(abs(n * q), abs(m)) * run.gyroradius / (run.minor_radius * run.middle_radius)
    drifts = k_rho * (max(1, t) * kappan + kappati + 2)
    rotation = m * sum(run.deck.get(f"flow{power}", 0) * run.middle_radius**power for power in range(3))
    sound = math.sqrt(3 + t) * (abs(m / q - n) + 1 / abs(q))
    return float(drifts + abs(rotation) + max(sound, geodesic_acoustic_frequency(run) if n == 0 else 0))


def _electron_response(run: Run) -> float:
    """Z T_e/T_i."""
    return float(run.deck.get("qion", 1) / run.deck.get("tite", 1))
