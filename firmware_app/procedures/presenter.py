"""Builds the intervals for one ear, and masks the other ear whenever that could hear the tone.

A tone reaches the other cochlea through the skull, weaker by at least the earphone's interaural
attenuation. What counts there is the bone threshold, which the appliance cannot measure. It takes the
air threshold, less a margin; an ear that is unknown, or has an air-bone gap, is taken as normal.
"""

from dataclasses import dataclass

from dsp.ear import map_db_spl
from dsp.limits import Limits
from dsp.scales import erb_hz, to_db
from dsp.stimuli import OTHER, PULSE_S, Band, Ear, Interval, Noise, Tone
from firmware_app.procedures.profile import Profile

_AUDIBILITY_MARGIN_DB = 10.0
_MASKING_MARGIN_DB = 20.0
"""The masker's level in an ERB_N over the crossed tone's: enough for a listener with a wide spread."""

_LEAST_MARGIN_DB = 8.0
_LARGEST_GAP_DB = 50.0
_MASKER_ERBS = 2.5


@dataclass(frozen=True)
class Masking:
    """When it is not `sufficient`, an answer may have come from the other ear."""

    noises: tuple[Noise, ...] = ()
    sufficient: bool = True


@dataclass
class Presenter:
    """The exam replaces `limits` when the ceiling changes, and `other` when that ear has been measured."""

    ear: Ear
    limits: Limits
    other: Profile | None = None
    air_bone_gap: bool = False

    def interval(
        self, tone: Tone, noises: tuple[Noise, ...] = (), present: bool = True, pulse_s: float = PULSE_S
    ) -> Interval:
        """Without `present` the tone is left out, and nothing else changes."""
        return Interval(tone if present else None, noises, self.masking(tone).noises, pulse_s)

    def allows(self, tone: Tone, noises: tuple[Noise, ...] = ()) -> bool:
        return self.limits.allows(self.ear, Interval(tone, noises))

    def masking(self, tone: Tone) -> Masking:
        attenuation_db = self.limits.interaural_attenuation_db
        crossed_db_hl = tone.level_db_hl - attenuation_db
        air_db_hl = self.other.best_near_db_hl(tone.freq_hz) if self.other else 0.0
        bone_db_hl = min(air_db_hl, 0.0) if self.air_bone_gap else air_db_hl
        if crossed_db_hl < bone_db_hl - _AUDIBILITY_MARGIN_DB:
            return Masking()

        gap_db = min(air_db_hl - bone_db_hl, _LARGEST_GAP_DB)
        if self.air_bone_gap and self.other is None:
            gap_db = _LARGEST_GAP_DB
        half_hz = _MASKER_ERBS * float(erb_hz(tone.freq_hz)) / 2
        just_masks_db_spl = crossed_db_hl + gap_db + float(map_db_spl(tone.freq_hz) + to_db(_MASKER_ERBS))
        shape = Band(tone.freq_hz - half_hz, tone.freq_hz + half_hz, 0.0)
        # Louder than this, the masker would cross back and reach the tone under test.
        overmasks_db = 2 * attenuation_db - gap_db * 2 - 10
        margin_db = min(
            _MASKING_MARGIN_DB,
            overmasks_db,
            self.limits.max_noise_db_spl(OTHER[self.ear], shape) - just_masks_db_spl,
        )
        band = Band(shape.low_hz, shape.high_hz, just_masks_db_spl + margin_db)
        return Masking((band,), margin_db >= _LEAST_MARGIN_DB)
