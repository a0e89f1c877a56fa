"""Draws an estimate of the markers' noise beside the potential, and the growth of the weights beside its causes."""

from argparse import ArgumentParser, Namespace

from ..errors import PostError
from ..figures import markers
from ..findings import noise_note
from ..noise import entropy_balance, estimate_noise
from ..run import open_run
from .shared import add_out, add_run, add_units, add_window, remove_stale, save_picture, shown_in, window_of


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_window(parser, "the times over which to judge the noise, in R0/v_ti (default: the second half)")
    add_units(parser)
    add_out(parser, "RUN/noise")


def main(arguments: Namespace) -> None:
    run = open_run(arguments.run)
    units, window, out = shown_in(run, arguments.units), window_of(arguments), arguments.out or run.path / "noise"
    pictures, lacking = {}, []
    try:
        noise = estimate_noise(run, window)
        print(noise_note(noise, units))
        pictures["noise"] = markers.signal_and_noise(noise, units)
    except PostError as error:
        lacking.append(f"no estimate of the noise: {error}")
    try:
        balance = entropy_balance(run)
        terms = ", ".join(f"{label} {getattr(balance, name)[-1]:.3g}" for name, label in markers.TERMS.items())
        print(f"the mean of w^2/2 has grown by {balance.growth[-1]:.3g}: {terms}")
        pictures["entropy"] = markers.entropy(balance, units)
    except PostError as error:
        lacking.append(f"no entropy balance: {error}")
    if not pictures:
        raise PostError("; ".join(lacking))
    for reason in lacking:
        print(reason)
    remove_stale(out, ("noise", "entropy"), pictures)
    for name, picture in pictures.items():
        save_picture(picture, out / f"{name}.{arguments.format}", units)
