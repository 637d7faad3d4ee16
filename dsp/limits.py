"""What may be played: under the ceiling and the limits of comfort, and within the hardware's reach.

Procedures choose among descriptions with this, before anything is rendered. It is deliberately a
little stricter than `dsp.gate`, which measures the sound itself and has the last word.
"""

import math
from dataclasses import dataclass

import numpy as np

from dsp.calibration import Calibration
from dsp.comfort import load, load_per_power
from dsp.ear import tone_db_spl
from dsp.noises import band_bins, level_db_spl, summed_db_spl, ten_power_per_hz
from dsp.scales import Floats, to_db, to_db_spl, to_pa, to_power
from dsp.stimuli import LOUDEST_BY_BONE_DB_HL, OTHER, Band, Ceiling, Comfort, Ear, Interval, Noise, Tone

NOISE_MARGIN_DB = 0.3
"""Noise is kept this far under the ceiling, for the ebb and flow of its level."""

NOISE_CREST_DB = 13.5
LOWEST_TONE_DB_HL = -10.0

_COMFORT_MARGIN_DB = 1.0  # one draw of a noise has more in some of its band than the next
_HEADROOM = 0.95
_BAND_CREST_AT_CARD = 10 ** (15 / 20)
_TEN_CREST_AT_CARD = 10 ** (6 / 20)
_ROUNDING_DB = 1e-6


@dataclass(frozen=True)
class Limits:
    calibration: Calibration
    ceiling: Ceiling
    comfort: Comfort = ()

    @property
    def interaural_attenuation_db(self) -> float:
        return self.calibration.earphone.interaural_attenuation_db

    def min_tone_db_hl(self, ear: Ear, freq_hz: float) -> float:
        floor_db_hl = float(self.calibration.full_scale_db_hl(ear, freq_hz)) + self.calibration.floor_dbfs
        return max(LOWEST_TONE_DB_HL, floor_db_hl)

    def max_tone_db_hl(self, ear: Ear, freq_hz: float, noises: tuple[Noise, ...] = ()) -> float:
        room = max(0.0, _HEADROOM - self._peak(ear, noises))
        reach_db_hl = float(to_db((room / self._peak(ear, (Tone(freq_hz, 0.0),))) ** 2))
        return min(self.ceiling.tone_db_hl, reach_db_hl, self._comfortable_db_hl(ear, freq_hz))

    def max_by_bone_db_hl(self, freq_hz: int) -> float:
        """Both cochleae hear it."""
        reach_db_hl = self.calibration.by_bone_db_hl(freq_hz) + float(to_db(_HEADROOM**2))
        comfortable_db_hl = min(self._comfortable_db_hl(ear, freq_hz) for ear in OTHER)
        return min(LOUDEST_BY_BONE_DB_HL[freq_hz], self.ceiling.tone_db_hl, reach_db_hl, comfortable_db_hl)

    def max_noise_db_spl(self, ear: Ear, noise: Noise, beside: tuple[Tone | Noise, ...] = ()) -> float:
        """The highest overall level for a noise of this spectrum, with the rest sounding in that ear."""
        others = [sound for sound in beside if not isinstance(sound, Tone)]
        spare = to_power(self.ceiling.noise_db_spl - NOISE_MARGIN_DB) - to_power(summed_db_spl(others))
        room = max(0.0, _HEADROOM - self._peak(ear, beside))
        reach_db_spl = to_db_spl(to_pa(level_db_spl(noise)) * room / self._peak(ear, (noise,)))
        spare_load = to_power(-_COMFORT_MARGIN_DB) - load(self.comfort, ear, others)
        comfortable_db_spl = level_db_spl(noise) + float(to_db(spare_load / load(self.comfort, ear, [noise])))
        return min(float(to_db(spare)), reach_db_spl, comfortable_db_spl)

    def comfortable_db_spl(self, ear: Ear, low_hz: Floats, high_hz: Floats) -> Floats:
        """Nearly, for many noises or tones at once."""
        across_hz = np.linspace(low_hz, high_hz, 7).round().astype(int)
        return -to_db(load_per_power(self.comfort, ear)[across_hz].mean(axis=0))

    def allows(self, ear: Ear, interval: Interval) -> bool:
        tone = interval.tone
        if tone and not (
            self.min_tone_db_hl(ear, tone.freq_hz) - _ROUNDING_DB
            <= tone.level_db_hl
            <= self.max_tone_db_hl(ear, tone.freq_hz, interval.noises) + _ROUNDING_DB
        ):
            return False
        return all(
            level_db_spl(noises[0]) <= self.max_noise_db_spl(side, noises[0], noises[1:]) + _ROUNDING_DB
            for side, noises in ((ear, interval.noises), (OTHER[ear], interval.other_ear))
            if noises
        )

    def _comfortable_db_hl(self, ear: Ear, freq_hz: float) -> float:
        return -float(to_db(load(self.comfort, ear, [Tone(freq_hz, 0.0)])))

    def _peak(self, ear: Ear, sounds: tuple[Tone | Noise, ...]) -> float:
        """The most that these sounds can add up to at the card, in full scales."""
        gain = self.calibration.gain_per_pa[ear]
        total = 0.0
        for sound in sounds:
            if isinstance(sound, Tone):
                rms_pa = to_pa(tone_db_spl(sound))
                total += rms_pa * float(gain[round(sound.freq_hz)]) * 2**0.5
            elif isinstance(sound, Band):
                rms_gain = math.sqrt(np.mean(gain[band_bins(sound)] ** 2))
                total += to_pa(sound.level_db_spl) * rms_gain * _BAND_CREST_AT_CARD
            else:
                rms_gain = math.sqrt(gain[band_bins(sound)] ** 2 @ ten_power_per_hz(sound))
                crest = _TEN_CREST_AT_CARD if sound.whole else _BAND_CREST_AT_CARD
                total += to_pa(sound.level_db_hl) * rms_gain * crest
        return total
