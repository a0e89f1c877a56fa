"""Reads a resolved deck, as the program writes it: one `key = values` a line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .errors import PostError

LIST_KEYS = ("nmode", "mmode")
# The defaults of keys that a deck lacks if their physics is switched off, or if an older program wrote it.
OMITTED = {
    "nradial_dom": 1,
    "io_hints": "",
    "benchmark": "none",
    "equilibrium": "",
    "profiles": "",
    "nhybrid": 0,
    "mecell": 2,
    "ncycle": 5,
    "aelectron": 1 / 1837,
    "qelectron": -1.0,
    "kappate": 6.9,
    "etrap": 1,
    "kernels": "vector",
    "jitter_seconds": 0.0,
    "tauii": -1.0,
    "edensity0": 4.6e13,
    "track_particles": 0,
    "nptrack": 0,
}

Item = TypeVar("Item")


def parse_deck(text: str) -> dict[str, Any]:
    """The keys' values as int, float or str; `nmode` and `mmode` as lists, and several impurities' as tuples."""
    deck = {}
    for key, spelled in re.findall(r"^ *(\w+) = (.*)$", text, re.MULTILINE):
        try:
            deck[key] = _value(key, spelled)
        except ValueError as error:
            raise ValueError(f"the deck's {key} = {spelled} cannot be read") from error
    return deck


def override(key: str, value: Any) -> str:
    """As the command line takes it."""
    return f"{key}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"


def entries(deck: Mapping[str, Any], key: str) -> tuple[Any, ...]:
    """Of a key that may have several, or none."""
    value = deck.get(key, ())
    return value if isinstance(value, tuple) else (value,)


def scaled(deck: Mapping[str, Any], keys: Iterable[str], factor: float) -> dict[str, Any]:
    """Those of these counts that the deck has, times the factor."""
    found = {key: tuple(max(round(one * factor), 1) for one in entries(deck, key)) for key in keys if key in deck}
    return {key: values if len(values) > 1 else values[0] for key, values in found.items()}


def with_defaults(deck: Mapping[str, Any]) -> dict[str, Any]:
    return {**deck, **{key: value for key, value in OMITTED.items() if key not in deck}}


def deck_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(2**20)
    except OSError as error:
        raise PostError(f"cannot read {path}: {error.strerror}") from error


def differing_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Those whose value is not the same in all, or which some lack."""
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def group_by_settings(pairs: Iterable[tuple[Mapping[str, Any], Item]]) -> dict[str, list[Item]]:
    """Groups the items whose settings agree, under labels such as "kappati=5" that name only what differs."""
    listed = list(pairs)
    differing = differing_keys([settings for settings, _ in listed])
    groups: dict[str, list[Item]] = {}
    for settings, item in listed:
        groups.setdefault(" ".join(f"{key}={settings[key]}" for key in differing if key in settings), []).append(item)
    return groups


def _value(key: str, spelled: str) -> Any:
    if spelled.startswith("'"):
        return spelled[1:-1].replace("''", "'")
    if key in LIST_KEYS:
        return [int(word) for word in spelled.split(",")]
    if key.startswith("impurity_") and "," in spelled:
        return tuple(_value("", word.strip()) for word in spelled.split(","))
    return int(spelled) if spelled.lstrip("+-").isdigit() else float(spelled.lower().replace("d", "e"))
