"""The `.npz` file of embeddings, which `embed` writes and `make-submissions` reads."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.vectors import unit
from eval.support.errors import InputError
from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind, marked, refuse_other_kind
from eval.support.tables import parse_integer
from stepup.data.dataset import Dataset
from stepup.data.strides import Strides

FORMAT, VERSION = b"stepup-gait embeddings", 1
EMBEDDINGS = Kind("file of embeddings", (".npz",), marked(rb"\APK.*" + FORMAT))
MAX_BYTES = 16 * 2**30
REQUIRED = ("training", "training_people", "references", "probes")
OPTIONAL = (
    "training_footwear",
    "training_speed",
    "training_independent",
    "training_side",
    "parts",
    "seen_people",
    "validation_people",
)
SAVE = f"Save it with numpy.savez, with the arrays {', '.join(REQUIRED)}"


@dataclass(frozen=True, eq=False)
class Embeddings:
    """The three arrays are unit rows. In `table`, a stride's `feet` both hold its row of `training`."""

    training: np.ndarray
    references: np.ndarray
    probes: np.ndarray
    table: Strides
    parts: int
    # Whom the model trained on, and whom it never saw, as far as the file says.
    seen_people: list[int]
    validation_people: list[int]


def write_embeddings(path: PathLike, arrays: dict[str, Any], origin: dict[str, Any]) -> None:
    header: dict[str, Any] = {"format": np.bytes_(FORMAT), "format_version": VERSION, "origin": json.dumps(origin)}
    with atomic_write(path, EMBEDDINGS) as stream:
        np.savez(stream, **header, **arrays)


def _load(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise InputError("is not a file", SAVE, path)
    refuse_other_kind(path, "a NumPy archive", SAVE, "a zip")
    try:
        with np.load(path) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise InputError(f"is over the limit of {MAX_BYTES >> 30} GB", "Keep fewer training rows", path)
            if "format" in archive and archive["format"] == FORMAT and archive["format_version"] > VERSION:
                raise InputError(f"has format version {archive['format_version']}", "Upgrade stepup-gait", path)
            if missing := [name for name in REQUIRED if name not in archive]:
                raise InputError(f"has no array '{missing[0]}'", SAVE, path)
            return {name: archive[name] for name in (*REQUIRED, *OPTIONAL) if name in archive}
    except InputError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        remedy = f"{SAVE}. Convert text from pandas with .to_numpy(str)"
        raise InputError("is damaged, or holds Python objects, which are never loaded", remedy, path) from error


def _vectors(arrays: dict[str, np.ndarray], name: str, rows: int, path: Path) -> np.ndarray:
    array, features = arrays[name], arrays["training"].shape[-1:]
    if array.ndim != 2 or array.shape != (rows, *features) or array.shape[1] < 2 or array.dtype.kind not in "uif":
        order = "in the order of training_people" if name == "training" else "in the data set's Index order"
        remedy = f"Give {rows:,} rows of real numbers, {order}, with the same two or more features in every array"
        raise InputError(f"has '{name}' of shape {array.shape} and type {array.dtype}", remedy, path)
    if len(bad := np.flatnonzero(~np.isfinite(array).all(1))):
        raise InputError(f"has NaN or infinite values in row {bad[0]} of '{name}'", "Compute it again", path)
    return unit(array.astype(np.float32, copy=False))


def _people(arrays: dict[str, np.ndarray], name: str, path: Path) -> np.ndarray:
    names, places = np.unique(arrays.get(name, np.empty(0, int)).ravel().astype(str), return_inverse=True)
    try:
        numbers = np.array([parse_integer(one) for one in names.tolist()], np.int64)
    except ValueError as error:
        raise InputError(
            f"has the ID {error} in '{name}'", "Give the data set's ParticipantID numbers", path
        ) from error
    if (numbers < 0).any():
        raise InputError(f"has a negative ID in '{name}'", "Give the data set's ParticipantID numbers", path)
    return numbers[places]


def _table(arrays: dict[str, np.ndarray], people: np.ndarray, known: Strides, path: Path) -> Strides:
    """Columns that the file lacks are the data set's, if the rows are its strides in their order."""
    count = len(people)
    defaults = {"footwear": np.full(count, ""), "speed": np.full(count, ""), "independent": np.ones(count, bool)}
    defaults["side"] = np.zeros(count, int)
    if np.array_equal(people, known.person):
        defaults = {name: getattr(known, name) for name in defaults}
    columns = {name: arrays.get(f"training_{name}", default) for name, default in defaults.items()}
    for name, column in columns.items():
        if column.shape != (count,):
            raise InputError(f"has 'training_{name}' of shape {column.shape}", "Give one per training row", path)
    footwear, speed = (np.char.upper(np.char.strip(columns[name].astype(str))) for name in ("footwear", "speed"))
    rows = np.arange(count).repeat(known.feet_per_sample).reshape(count, -1)
    is_right = np.isin(np.char.upper(columns["side"].astype(str)), ("1", "TRUE", "R", "RIGHT"))
    return Strides((), rows, people, footwear, speed, columns["independent"].astype(bool), is_right.astype(np.int64))


def read_embeddings(path: Path, dataset: Dataset) -> Embeddings:
    arrays, (references, probes) = _load(path), dataset.competition()
    people = _people(arrays, "training_people", path)
    counts = {"training": len(people), "references": len(references), "probes": len(probes)}
    training, of_references, of_probes = (_vectors(arrays, name, rows, path) for name, rows in counts.items())
    parts = arrays.get("parts", np.array(1))
    if parts.shape or parts.dtype.kind not in "iu" or parts < 1 or training.shape[1] % parts:
        raise InputError(f"has 'parts' {parts}", "Give a whole number that divides the features, or leave it out", path)
    seen, validation = (_people(arrays, name, path).tolist() for name in ("seen_people", "validation_people"))
    table = _table(arrays, people, dataset.training, path)
    return Embeddings(training, of_references, of_probes, table, int(parts), seen, validation)
