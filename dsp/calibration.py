"""From pressure at the eardrum to the card's full scale, for each ear and frequency.

A tone of L dB HL is L + RETSPL in the coupler and L + MAP at the eardrum, so a full-scale sine that
reads S dB SPL in the coupler gives S - RETSPL + MAP at the eardrum.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from dsp.ear import map_db_spl
from dsp.earphones import OCCLUSION_DB, REQUIRED_FREQS_HZ, Earphone, Reading, find_earphone
from dsp.scales import REFERENCE_PA, Floats, curve_through
from dsp.stimuli import EARS, LOUDEST_BY_BONE_DB_HL, RATE_HZ, Ear

DEFAULT_FLOOR_DBFS = -125.0
"""Without a measured floor, tones stay 15 dB above the dither of a 24-bit card."""

_NEAR = 0.06  # the third-octave series has 3150 and 6300 Hz in place of 3000 and 6000


class Calibration:
    """Readings at one frequency are averaged. `floor_dbfs` is the lowest level that the card gives truly.

    `vibrator_db_hl` is the hearing level that a full-scale sine gives on the forehead with the ears open, at
    each of the vibrator's frequencies. It is empty if there is no vibrator.
    """

    def __init__(
        self,
        earphone: Earphone,
        readings: Sequence[Reading],
        floor_dbfs: float = DEFAULT_FLOOR_DBFS,
        vibrator_db_hl: Mapping[int, float] | None = None,
    ) -> None:
        self.vibrator_db_hl = dict(vibrator_db_hl or {})
        if self.vibrator_db_hl and self.vibrator_db_hl.keys() != LOUDEST_BY_BONE_DB_HL.keys():
            raise ValueError(f"a vibrator needs levels at {', '.join(map(str, LOUDEST_BY_BONE_DB_HL))} Hz")
        if not all(40 <= level_db_hl <= 120 for level_db_hl in self.vibrator_db_hl.values()):
            raise ValueError("at full scale a vibrator gives between 40 and 120 dB HL")
        self.earphone = earphone
        self.readings = tuple(readings)
        self.floor_dbfs = floor_dbfs
        self._retspl_db = curve_through(earphone.retspl_db)
        self._coupler_db_spl = {ear: curve_through(_full_scale_by_frequency(ear, readings)) for ear in EARS}
        every_hz = np.arange(RATE_HZ // 2 + 1)
        self.gain_per_pa: dict[Ear, Floats] = {
            ear: 10 ** (-(self.full_scale_db_hl(ear, every_hz) + map_db_spl(every_hz)) / 20)
            / (REFERENCE_PA * np.sqrt(2))
            for ear in EARS
        }
        """Full scales for each pascal at the eardrum, indexed by frequency in Hz."""

    def full_scale_db_hl(self, ear: Ear, freq_hz: ArrayLike) -> Floats:
        return self._coupler_db_spl[ear](freq_hz) - self._retspl_db(freq_hz)

    def by_bone_db_hl(self, freq_hz: int) -> float:
        """Of a full-scale sine, with the ears covered as they are in an exam."""
        return self.vibrator_db_hl[freq_hz] + OCCLUSION_DB[self.earphone.fit].get(freq_hz, 0.0)


def _full_scale_by_frequency(ear: Ear, readings: Sequence[Reading]) -> dict[float, float]:
    levels: dict[float, list[float]] = defaultdict(list)
    for reading in readings:
        if reading.ear == ear:
            levels[reading.freq_hz].append(reading.full_scale_db_spl)
    missing = [f for f in REQUIRED_FREQS_HZ if all(abs(read / f - 1) > _NEAR for read in levels)]
    if missing:
        raise ValueError(f"the {ear} earphone has no reading at {', '.join(map(str, missing))} Hz")
    return {freq_hz: fmean(each) for freq_hz, each in levels.items()}


def simulated_readings() -> tuple[Reading, ...]:
    """Made-up readings of an HDA200 on a strong amplifier. They never drive a real card."""
    full_scale_db_spl = {
        250: 131, 500: 131, 750: 130, 1000: 130, 1500: 128, 2000: 127,
        3000: 129, 4000: 130, 6000: 131, 8000: 130,
    }  # fmt: skip
    return tuple(
        Reading(ear, freq_hz, -40.0, level_db - 40.0)
        for ear in EARS
        for freq_hz, level_db in full_scale_db_spl.items()
    )


@cache
def simulated_calibration(earphone: str = "HDA200", coupler: str | None = None) -> Calibration:
    return simulated_card(find_earphone(earphone, coupler))


def simulated_card(earphone: Earphone) -> Calibration:
    return Calibration(earphone, simulated_readings(), -140.0, dict.fromkeys(LOUDEST_BY_BONE_DB_HL, 85.0))
