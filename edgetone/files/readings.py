"""Calibration files: a table of readings, and a microphone's response. The daemon judges the figures."""

import re
from pathlib import Path
from statistics import fmean

from dsp.earphones import Reading
from dsp.room import OCTAVES_HZ
from edgetone.files import cells
from edgetone.files.labels import label
from edgetone.files.table import HEADER_WITHIN_ROWS, Row, table_rows
from edgetone.files.text import FormatError, quoted, read_text

COLUMNS = ("ear", "freq_hz", "level_dbfs", "coupler_db_spl")
MAX_READINGS = 1000


def load_readings(path: Path) -> tuple[Reading, ...]:
    """The columns may stand in any order, under a title and among others."""
    rows = table_rows(path, lambda text: _column_name(text) is not None)
    names: list[str | None] = []
    for count, header in enumerate(rows):
        names = max(names, [_column_name(text) for text in header.cells], key=lambda n: len(set(n) - {None}))
        if set(COLUMNS) <= set(names) or count == HEADER_WITHIN_ROWS:
            break
    for name in COLUMNS:
        if names.count(name) != 1:
            raise FormatError(
                f"the header has {'more than one' if name in names else 'no'} column {name!r}. "
                f"Calibration readings need the header {','.join(COLUMNS)}"
            )
    columns = [names.index(name) for name in COLUMNS]
    width = max(column for column, text in enumerate(header.cells, 1) if text)
    readings = []
    for row in rows:
        ear = label(row.cell(columns[0]))
        is_remark = (ear.unknown or not ear.ear) and not any(
            cells.number(row.cell(column)) is not None for column in columns
        )
        if ear.says("summary") and not ear.ear:
            continue
        if (is_remark and not all(row.cell(column) for column in columns)) or row.cells == header.cells:
            continue
        row.check_width(width)
        readings.append(_reading(row, columns))
        if len(readings) > MAX_READINGS:
            raise FormatError(f"the file holds more than {MAX_READINGS} readings")
    if not readings:
        raise FormatError("the file holds a header but no readings")
    return tuple(readings)


def _column_name(heading: str) -> str | None:
    letters = re.sub(r"[^a-z]", "", cells.plain(heading))
    found = label(heading)
    if re.fullmatch(r"(output|signal|tone)?(level)?(in)?dbfs", letters):
        return "level_dbfs"
    if re.fullmatch(r"(coupler|measured)?(level|reading)?(in)?(db)?spl|coupler(level|reading|db)", letters):
        return "coupler_db_spl"
    if found.unknown or found.freq_hz:
        return None
    return "ear" if found.meanings == {"ear"} else "freq_hz" if found.meanings == {"freq"} else None


def _reading(row: Row, columns: list[int]) -> Reading:
    def refusal(index: int, what: str) -> FormatError:
        problem = f"{quoted(texts[index])} is not {what}" if texts[index] else "the cell is empty"
        return FormatError(f"{row.place(columns[index], COLUMNS[index])}: {problem}")

    texts = [row.cell(column) for column in columns]
    side = label(texts[0])
    if side.ear is None or side.unknown:
        raise refusal(0, "an ear. Write right or left")
    if (freq_hz := cells.frequency_hz(texts[1])) is None:
        raise refusal(1, "a frequency")
    if (level_dbfs := cells.number(texts[2], "db ?(?:fs)?")) is None:
        raise refusal(2, "a level in dBFS")
    if (coupler_db_spl := cells.number(texts[3], "db ?(?:spl)?")) is None:
        raise refusal(3, "a level in dB SPL")
    return Reading(side.ear, freq_hz, level_dbfs, coupler_db_spl, row.number)


def load_response_db(path: Path) -> tuple[float, ...]:
    """How much too high it reads in each octave, from rows of frequency, deviation and perhaps phase.

    The header's sensitivity is ignored, since programs differ on it.
    """
    rows = []
    for line in read_text(path).splitlines():
        # A comma parts the columns only if nothing else does. Otherwise it is a decimal comma.
        apart = r",?[\s;|]+" if re.search(r"[\s;|]", line.strip()) else ","
        texts = re.split(apart, line.strip())[:2]
        numbers = [cells.number(text.strip('"')) for text in texts]
        if len(numbers) == 2 and numbers[0] is not None and numbers[1] is not None:
            rows.append((numbers[0], numbers[1]))
    response_db = []
    for octave_hz in OCTAVES_HZ:
        if not (within_db := [db for freq_hz, db in rows if 0.5 < (freq_hz / octave_hz) ** 2 < 2]):
            raise FormatError(
                f"the file has no row of frequency and deviation in the octave at {octave_hz} Hz: "
                "each row must begin with those two plain numbers, as in the file that came with the "
                "microphone"
            )
        response_db.append(round(fmean(within_db), 2))
    return tuple(response_db)
