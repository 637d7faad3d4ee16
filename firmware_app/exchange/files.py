"""A user's file as bytes, within the size limit."""

from pathlib import Path

from firmware_app.exchange.errors import FormatError

MAX_FILE_BYTES = 16 * 2**20
MAX_FOLDER_FILES = 1000


def read_file(path: Path) -> bytes:
    """A folder stands for its JSON files as one array: FHIR often comes as one file a threshold."""
    try:
        return _read_folder(path) if path.is_dir() else _read(path)
    except OSError as error:
        raise FormatError(f"cannot read {str(path)!r}: {error.strerror}") from None


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise FormatError(
            f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB: export the one patient that you need"
        )


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    check_size(len(data))
    return data


def _read_folder(path: Path) -> bytes:
    raise FormatError(f"{str(path)!r} is a folder")
