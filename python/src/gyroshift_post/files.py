"""Opens gyroshift's files, each of which names its `content` and `format_version`, and refuses all others."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from .errors import PostError
from .fields import SMALLEST, whole

FORMAT_VERSION = 1

PathLike = str | os.PathLike[str]
Json = dict[str, Any]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong in taking a file's contents apart into a PostError that names the file."""
    try:
        yield
    except KeyError as error:
        raise PostError(f"{path} is damaged: it lacks {error}") from error
    except MemoryError as error:
        raise PostError(f"{path} is damaged, or too large for this machine's memory") from error
    except (ArithmeticError, AttributeError, IndexError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise PostError(f"{path} is truncated or damaged: {error}") from error


@contextmanager
def open_hdf5(path: Path, content: str) -> Iterator[h5py.File]:
    """Opens an HDF5 file that must hold `content`, such as "history". It takes no lock, so a run may be going."""
    _check_readable(path)
    with reading(path):
        if not h5py.is_hdf5(path):
            raise PostError(f"{path} is not a gyroshift {content} file: it is not HDF5")
        with h5py.File(path, "r", locking=False) as file:
            _check_label(path, attributes_of(file), (content,))
            yield file


def read_json(path: Path, *contents: str) -> Json:
    """Reads a JSON file that must hold one of `contents`, such as "summary" or "bench rate"."""
    _check_readable(path)
    with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        is_object = file.read(64).lstrip().startswith("{")
        file.seek(0)
        document: Json = json.load(file) if is_object else {}
        _check_label(path, document, contents)
    return document


@contextmanager
def new_hdf5(path: Path, content: str, attributes: Mapping[str, str | float]) -> Iterator[h5py.File]:
    """It takes its name once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".part")
    with h5py.File(draft, "w", libver=("v108", "v108"), locking=False) as file:
        for name, value in {"content": f"gyroshift {content}", "format_version": FORMAT_VERSION, **attributes}.items():
            file.attrs[name] = np.bytes_(value.encode(errors="replace")) if isinstance(value, str) else value
        yield file
    draft.replace(path)


def write_array(file: h5py.File, name: str, values: NDArray[Any], units: str, meaning: str) -> h5py.Dataset:
    """With a checksum, so that damage is noticed."""
    dataset = file.create_dataset(name, data=values, chunks=values.shape, fletcher32=True)
    dataset.attrs.update(units=np.bytes_(units), long_name=np.bytes_(meaning))
    return dataset


def users_text(path: Path, megabytes: int) -> str:
    """Of a file from another code, however an editor has saved it."""
    with path.open("rb") as source:
        raw = source.read(megabytes * 2**20 + 1)
    if len(raw) > megabytes * 2**20:
        raise PostError(f"{path} is larger than the limit of {megabytes} MB")
    text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    if not text.strip():
        raise PostError(f"{path} is empty")
    return re.sub(r"\r\n?", "\n", text)


def attributes_of(file: h5py.File) -> Json:
    """The root's attributes, with single numbers and text as Python's own types."""
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in file.attrs.items()}
    return {name: as_text(value) if isinstance(value, bytes) else value for name, value in plain.items()}


def read_array(
    file: h5py.File, name: str, shape: tuple[int, ...], kind: type, rows: slice = slice(None)
) -> NDArray[Any]:
    """The `rows` of a dataset that must have this shape, as 64-bit numbers of the `kind` int or float."""
    dataset = _dataset(file, name)
    if dataset.shape != shape or dataset.dtype.kind not in ("iu" if kind is int else "fiu"):
        raise ValueError(f"{name} is not an array of {'whole ' * (kind is int)}numbers with the shape {shape}")
    return np.asarray(dataset[rows], dtype=np.int64 if kind is int else np.float64)


def length_of(file: h5py.File, name: str) -> int:
    shape = _dataset(file, name).shape
    if not shape:
        raise ValueError(f"{name} is not an array")
    return int(shape[0])


def check_rising(name: str, values: NDArray[Any], least: float, most: float) -> None:
    if not (((least <= values) & (values <= most)).all() and (np.diff(values) >= SMALLEST).all()):
        raise ValueError(f"{name} must be finite, and rise from each value to the next within {least:g} to {most:g}")


def as_text(attribute: object) -> str:
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)


def _dataset(file: h5py.File, name: str) -> h5py.Dataset:
    if not isinstance(file.get(name), h5py.Dataset):
        raise KeyError(name)
    return file[name]


def _check_readable(path: Path) -> None:
    try:
        with path.open("rb") as file:
            if not file.read(1):
                raise PostError(f"{path} is empty")
    except OSError as error:
        raise PostError(f"cannot read {path}: {error.strerror}") from error


def _check_label(path: Path, labels: Json, wanted: tuple[str, ...]) -> None:
    content = str(labels.get("content"))
    if content not in [f"gyroshift {name}" for name in wanted]:
        found = f": it is a {content} file" if content.startswith("gyroshift ") else ""
        raise PostError(f"{path} is not a gyroshift {' or '.join(wanted)} file{found}")
    version = whole(labels, "format_version")
    if version > FORMAT_VERSION:
        raise PostError(
            f"{path} has format version {version}, and this gyroshift-post reads up to {FORMAT_VERSION}; upgrade it"
        )
