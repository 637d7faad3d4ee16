"""Refuses calibration readings that no earphone gives, and finds those that somebody must confirm.

Each reading implies the level of a full-scale sine. That must be possible at all, the same at every
level, not far from the same earphone's at other frequencies, and like the other earphone's.
These bounds are our own, wide enough for the data sheets that we tried.
"""

from collections.abc import Iterable, Sequence
from statistics import median

from dsp.calibration import Calibration
from dsp.earphones import Reading
from dsp.stimuli import EARS
from firmware_app.errors import Declined

MAX_READINGS = 1000
FREQ_RANGE_HZ = (100.0, 20_000.0)
LEVEL_RANGE_DBFS = (-150.0, 0.0)
COUPLER_RANGE_DB_SPL = (0.0, 145.0)
FULL_SCALE_RANGE_DB_SPL = (60.0, 155.0)
LINEARITY_DB = 3.0
RESPONSE_DB = 20.0
ROLL_OFF_DB = 35.0
"""Below 250 Hz and from 6 kHz up, real earphones fall further from their middle."""

MISMATCH_DB = 12.0
IMBALANCE_DB = 20.0
"""Chosen: ears further apart than this, at one frequency or overall, are refused outright."""

DRIFT_DB = 5.0
"""What a daily check on a known ear allows (Minnesota Department of Health, biologic calibration check)."""

USUAL_IMBALANCE_DB = 6.0
USUAL_MISMATCH_DB = 9.0
"""Between the ears, overall and at one frequency: twice the usual 3 dB, and under a slipped tens digit."""

_ROUNDING_DB = 0.05


def surprises(new: Calibration, in_force: Calibration | None, freqs_hz: Iterable[float]) -> tuple[str, ...]:
    """A line for each difference that drift does not explain, with what it would do to the patient."""
    freqs_hz, lines = sorted(freqs_hz), []
    for ear in EARS if in_force else ():
        assert in_force
        louder_db = in_force.full_scale_db_hl(ear, freqs_hz) - new.full_scale_db_hl(ear, freqs_hz)
        for sign, word in ((1, "louder"), (-1, "quieter")):
            if where := _beyond(freqs_hz, sign * louder_db, DRIFT_DB):
                lines.append(
                    f"The {ear} ear would be played {word} than by the calibration in force: {where}."
                )
    apart_db = new.full_scale_db_hl("right", freqs_hz) - new.full_scale_db_hl("left", freqs_hz)
    for sign, weaker in ((1, "left"), (-1, "right")):
        overall = median(sign * apart_db) > USUAL_IMBALANCE_DB + _ROUNDING_DB
        if where := _beyond(freqs_hz, sign * apart_db, USUAL_IMBALANCE_DB if overall else USUAL_MISMATCH_DB):
            lines.append(f"The {weaker} earphone reads lower than the other: {where}.")
    return tuple(lines)


def _beyond(freqs_hz: list[float], differences_db: Iterable[float], most_db: float) -> str:
    pairs = zip(freqs_hz, differences_db, strict=True)
    found = [(freq_hz, round(by_db)) for freq_hz, by_db in pairs if by_db > most_db + _ROUNDING_DB]
    if not found:
        return ""
    least_db, worst_db = min(by_db for _, by_db in found), max(by_db for _, by_db in found)
    by = f"{worst_db} dB" if least_db == worst_db else f"{least_db} to {worst_db} dB"
    if len(found) == len(freqs_hz):
        return f"by {by} at every frequency"
    return f"by {by} at {', '.join(f'{freq_hz:g}' for freq_hz, _ in found)} Hz"


def check_readings(readings: Sequence[Reading]) -> None:
    if len(readings) > MAX_READINGS:
        raise Declined(f"a calibration has {MAX_READINGS} readings at most")
    for reading in readings:
        _check_alone(reading)
    usual_db = {
        ear: median(levels)
        for ear in EARS
        if (levels := [reading.full_scale_db_spl for reading in readings if reading.ear == ear])
    }

    def oddness_db(reading: Reading) -> float:
        return abs(reading.full_scale_db_spl - usual_db[reading.ear])

    by_oddness = sorted(readings, key=oddness_db, reverse=True)
    for reading in by_oddness:
        off_db = reading.full_scale_db_spl - usual_db[reading.ear]
        least_db = -RESPONSE_DB if 250 <= reading.freq_hz < 6000 else -ROLL_OFF_DB
        if not least_db <= off_db <= RESPONSE_DB:
            raise _refusal(reading, f"it is {abs(off_db):.0f} dB from this earphone's other readings")

    imbalance_db = usual_db["right"] - usual_db["left"] if len(usual_db) == 2 else 0.0
    for reading in by_oddness:
        for other in (other for other in readings if other.freq_hz == reading.freq_hz):
            apart_db = reading.full_scale_db_spl - other.full_scale_db_spl
            if other.ear == reading.ear and abs(apart_db) > LINEARITY_DB:
                raise _refusal(reading, f"it is {abs(apart_db):.1f} dB out of line with {_name(other)}")
            expected_db = imbalance_db if reading.ear == "right" else -imbalance_db
            if other.ear != reading.ear and abs(apart_db - expected_db) > MISMATCH_DB:
                raise _refusal(reading, f"it is {abs(apart_db):.0f} dB from the other ear's, {_name(other)}")
    if abs(imbalance_db) > IMBALANCE_DB:
        first = next(each for each in readings if each.ear == ("left" if imbalance_db > 0 else "right"))
        raise _refusal(first, f"this whole earphone is {abs(imbalance_db):.0f} dB weaker than the other")


def _check_alone(reading: Reading) -> None:
    for what, value, (low, high), unit in (
        ("the frequency", reading.freq_hz, FREQ_RANGE_HZ, "Hz"),
        ("the level sent", reading.level_dbfs, LEVEL_RANGE_DBFS, "dBFS"),
        ("the level measured", reading.coupler_db_spl, COUPLER_RANGE_DB_SPL, "dB SPL"),
        ("the full scale that it implies", reading.full_scale_db_spl, FULL_SCALE_RANGE_DB_SPL, "dB SPL"),
    ):
        if not low <= value <= high:
            raise _refusal(reading, f"{what}, {value:g} {unit}, is not between {low:g} and {high:g}")


def _name(reading: Reading) -> str:
    what = f"{reading.ear}, {reading.freq_hz:g} Hz"
    return (
        f"row {reading.row} ({what})" if reading.row else f"the reading ({what}, {reading.level_dbfs:g} dBFS)"
    )


def _refusal(reading: Reading, why: str) -> Declined:
    return Declined(f"{_name(reading)} is implausible: {why}. Check its digits and signs, or measure again")
