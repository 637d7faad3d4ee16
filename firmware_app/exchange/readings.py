"""Calibration readings from a table. Only the syntax is checked here: the daemon judges the figures."""

import csv

from dsp.readings import Reading
from firmware_app.exchange.errors import FormatError


def read_readings(data: bytes) -> tuple[Reading, ...]:
    try:
        return tuple(
            Reading(ear, float(freq), float(level), float(coupler), row)  # type: ignore[arg-type]
            for row, (ear, freq, level, coupler) in enumerate(csv.reader(data.decode().splitlines()[1:]), 2)
        )
    except ValueError as error:
        raise FormatError(f"these are not calibration readings: {error}") from None
