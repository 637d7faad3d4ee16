"""Many sounds as columns of numbers, in the units of the ear's model: Cam, and dB HL."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dsp.ear import map_db_spl
from dsp.scales import Floats, erb_hz, to_cam, to_db
from dsp.stimuli import Interval, Ten

SILENT_DB = -150.0


class Sounds(NamedTuple):
    """A tone, a noise from `low_cam` to `high_cam` with its level in an ERB_N, and a background TEN.

    `narrow` is 1 for a noise that is flat in Hz, and 0 for a TEN. `charted` is 1 for an audiogram's tones,
    which are longer, or were played elsewhere. `crosses` is the chance that the other cochlea hears the tone.
    """

    tone_cam: Floats
    tone_db: Floats
    low_cam: Floats
    high_cam: Floats
    noise_db: Floats
    narrow: Floats
    background_db: Floats
    charted: Floats
    by_bone: Floats
    crosses: Floats

    @classmethod
    def tones(cls, freq_hz: ArrayLike, level_db_hl: ArrayLike) -> "Sounds":
        cam = to_cam(freq_hz)
        return cls.of(cam, level_db_hl, cam, cam, SILENT_DB, 0, SILENT_DB, 0, 0, 0)

    @classmethod
    def played(cls, intervals: Sequence[Interval], crosses: float = 0.0) -> "Sounds":
        return cls.of(
            *np.array([_numbers(interval) for interval in intervals]).reshape(-1, 7).T, 0, 0, crosses
        )

    @classmethod
    def of(cls, *columns: ArrayLike) -> "Sounds":
        return cls(*(np.array(column, np.float32) for column in np.broadcast_arrays(*columns)))

    @property
    def in_quiet(self) -> bool:
        return bool((self.noise_db == SILENT_DB).all())

    def joined(self, more: "Sounds") -> "Sounds":
        return Sounds(*(np.concatenate(pair) for pair in zip(self, more, strict=True)))

    def at(self, index: Any) -> "Sounds":
        return Sounds(*(column[index] for column in self))


def band_gain_db(low_hz: ArrayLike, high_hz: ArrayLike) -> Floats:
    """From a narrow noise's overall dB SPL to dB HL in an ERB_N."""
    centre_hz, width_hz = np.add(low_hz, high_hz) / 2, np.subtract(high_hz, low_hz)
    return np.asarray(to_db(erb_hz(centre_hz) / width_hz) - map_db_spl(centre_hz))


def _numbers(interval: Interval) -> list[float]:
    tone, band, ten = interval.tone, interval.band, interval.ten
    tone_hz = tone.freq_hz if tone else 1000.0
    tone_db = tone.level_db_hl if tone else SILENT_DB
    ten_db = ten.level_db_hl if ten else SILENT_DB
    noise = band or ten or Ten(SILENT_DB)
    cams = to_cam([tone_hz, noise.low_hz, noise.high_hz]).tolist()
    if band:
        noise_db = band.level_db_spl + float(band_gain_db(band.low_hz, band.high_hz))
        return [cams[0], tone_db, *cams[1:], noise_db, 1, ten_db]
    return [cams[0], tone_db, *cams[1:], ten_db, 0, SILENT_DB]
