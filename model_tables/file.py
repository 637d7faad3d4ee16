"""The table file: one line of JSON with a version and a checksum, then an npz archive without pickles."""

import hashlib
import io
from pathlib import Path

import msgspec
import numpy as np

VERSION = 3
"""Raise this whenever the model or the arrays' meaning changes, and generate the tables again."""

SHIPPED = Path(__file__).parent / "data" / "excitation.tables"
_REMEDY = "reinstall Edgetone, or run `edgetone-lab tables`"


class TableError(ValueError):
    """The tables are missing, damaged, or made for another version."""


class _Header(msgspec.Struct):
    version: int
    sha256: str


def write(path: Path, arrays: dict[str, np.ndarray]) -> None:
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    header = _Header(VERSION, hashlib.sha256(archive.getvalue()).hexdigest())
    path.write_bytes(msgspec.json.encode(header) + b"\n" + archive.getvalue())


def read(path: Path) -> dict[str, np.ndarray]:
    try:
        line, _, archive = path.read_bytes().partition(b"\n")
        header = msgspec.json.decode(line, type=_Header)
    except OSError as error:
        raise TableError(f"cannot read the tables at {path} ({error.strerror}): {_REMEDY}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise TableError(f"the tables at {path} are damaged: {_REMEDY}") from None
    if header.version != VERSION:
        raise TableError(f"the tables at {path} are version {header.version}, not {VERSION}: {_REMEDY}")
    if hashlib.sha256(archive).hexdigest() != header.sha256:
        raise TableError(f"the tables at {path} are damaged (wrong checksum): {_REMEDY}")
    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        return dict(arrays)
