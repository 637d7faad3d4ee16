"""The sounds of calibration and of the daily check, which are never played during an exam."""

import math

import numpy as np

from dsp.calibration import Calibration
from dsp.gate import Gate, Refused, Samples, reference_tone
from dsp.limits import Limits
from dsp.render import Renderer
from dsp.stimuli import RATE_HZ, Ceiling, Ear, Interval, Tone
from firmware_app.errors import Declined
from firmware_app.protocol import PlayReference

REFERENCE_RANGE_S = (0.1, 600.0)
CHECK_HZ = 1000.0
CHECK_DB_HL = 50.0
CHECK_PULSE_S = 0.3

_LONGEST_WHOLE_S = 3


def reference_blocks(request: PlayReference, rng: np.random.Generator) -> list[Samples]:
    """A long tone is a whole number of hertz, so that its middle second can be repeated without a seam."""
    low_s, high_s = REFERENCE_RANGE_S
    if not low_s <= request.duration_s <= high_s:
        raise Declined(f"a calibration tone lasts {low_s:g} to {high_s:g} s")
    repeats = max(0, math.ceil(request.duration_s - _LONGEST_WHOLE_S))
    freq_hz = float(np.rint(request.freq_hz))
    try:
        tone = reference_tone(request.ear, freq_hz, request.level_dbfs, request.duration_s - repeats, rng)
    except Refused as error:
        raise Declined(str(error)) from None
    first, looped, rest = (Samples(part) for part in np.split(tone, [RATE_HZ // 2, RATE_HZ * 3 // 2]))
    return [block for block in (first, *[looped] * (repeats + 1), rest) if len(block)]


def check_blocks(ear: Ear, calibration: Calibration, rng: np.random.Generator) -> list[Samples]:
    ceiling = Ceiling()
    level_db_hl = min(CHECK_DB_HL, Limits(calibration, ceiling).max_tone_db_hl(ear, CHECK_HZ))
    interval = Interval(Tone(CHECK_HZ, level_db_hl), pulse_s=CHECK_PULSE_S)
    return [Gate(calibration).admit(Renderer(calibration).interval(ear, interval, rng), ceiling, rng)]
