"""Takes values out of a file's named fields. A bad one raises a ValueError that names it; see `files.reading`."""

from collections.abc import Mapping
from typing import Any

Fields = Mapping[str, Any]

# No time, rate or scale is outside these. Within them, products and quotients of a few such numbers stay finite.
SMALLEST, LARGEST = 1e-30, 1e30
LARGEST_COUNT = 2**62
REAL_BYTES = {"single": 4, "double": 8}  # of a marker's numbers, in each precision


def real(fields: Fields, key: str) -> float:
    value = fields[key]
    if type(value) not in (int, float) or not abs(value) <= LARGEST:
        raise _bad(fields, key, f"a finite number, at most {LARGEST:g} in size")
    return float(value)


def not_negative(fields: Fields, key: str) -> float:
    if real(fields, key) < 0:
        raise _bad(fields, key, "a number that is not negative")
    return float(fields[key])


def positive(fields: Fields, key: str) -> float:
    if real(fields, key) < SMALLEST:
        raise _bad(fields, key, f"positive, and at least {SMALLEST:g}" if fields[key] > 0 else "positive")
    return float(fields[key])


def whole(fields: Fields, key: str, least: int = 1, most: int = LARGEST_COUNT) -> int:
    if not (real(fields, key).is_integer() and least <= fields[key] <= most):
        raise _bad(fields, key, f"a whole number from {least} to {most}")
    return int(fields[key])


def flag(fields: Fields, key: str) -> bool:
    if not isinstance(fields[key], bool):
        raise _bad(fields, key, "true or false")
    return bool(fields[key])


def text(fields: Fields, key: str) -> str:
    if not isinstance(fields[key], str):
        raise _bad(fields, key, "text")
    return str(fields[key].encode(errors="replace").decode())


def precision(fields: Fields, *others: str) -> str:
    """Files of the first release do not name theirs, and are double."""
    allowed = (*REAL_BYTES, *others)
    if fields.get("precision", "double") not in allowed:
        raise _bad(fields, "precision", " or ".join(allowed))
    return str(fields.get("precision", "double"))


def group(fields: Fields, key: str) -> Fields:
    if not isinstance(fields[key], dict) or not fields[key]:
        raise _bad(fields, key, "an object that is not empty")
    return dict(fields[key])


def groups(fields: Fields, key: str) -> list[Fields]:
    value = fields[key]
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        raise _bad(fields, key, "a list of one or more objects")
    return value


def _bad(fields: Fields, key: str, wanted: str) -> ValueError:
    value = fields[key]
    spelled = "null" if value is None else f'"{value}"' if isinstance(value, str) else repr(value)
    return ValueError(f"{key} is {spelled[:40]}, and must be {wanted}")


def texts(fields: Fields, key: str) -> list[str]:
    """Empty if the key is absent."""
    values = fields.get(key, [])
    if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
        raise ValueError(f"{key} must be a list of texts")
    return values
