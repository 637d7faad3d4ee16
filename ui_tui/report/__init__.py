"""An exam as a file. Importing this is cheap: each format's writer is loaded when it is asked for."""

import os
import tempfile
from pathlib import Path

import msgspec

from firmware_app.exchange.errors import FormatError
from firmware_app.records.result import ExamRecord

FORMATS = {"json": ".json", "csv": ".csv", "noah": ".xml", "fhir": ".fhir.json", "pdf": ".pdf"}


def export(record: ExamRecord, format: str) -> bytes:
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(record)) + b"\n"
    raise FormatError(f"there is no format {format!r}")


def write_export(record: ExamRecord, format: str, path: Path) -> None:
    data = export(record, format)
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(data)
        os.replace(file.name, path)
    except OSError as error:
        raise FormatError(f"cannot write {str(path)!r}: {error.strerror}") from None
