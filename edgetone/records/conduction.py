"""An ear's thresholds by air and by bone: which of those by bone can be true, and the gap that they show."""

import math

from msgspec import Struct
from msgspec.structs import replace

from edgetone.records.audiogram import NORMAL_DB_HL, Audiogram, Point, heard_levels, interpolated, level_at

GAP_DB = 15.0
"""The usual clinical criterion for an air-bone gap. At a single frequency it takes one 5 dB step more."""

_NEAR_OCTAVES = 1.01  # bone is tested at octaves
_RETEST_DB = 10.0
_WIDEST_GAP_DB = 60.0 + _RETEST_DB  # a louder tone from the earphone shakes the skull itself
_FELT_FROM_DB_HL = [(250, 40.0), (500, 60.0), (1000, 70.0)]  # ISO 8253-1, 8.4
_FALSE_GAP_DB = [(2000, 0.0), (4000, 14.0), (8000, 14.0)]  # in a sensorineural ear (Margolis et al. 2013)
_SPOILS_THE_CURVE = 1 / 3  # chosen: so many impossible points are no slip of the pen


class Conduction(Struct, frozen=True, omit_defaults=True):
    """One ear's thresholds, and whether the intake `declared` an air-bone gap.

    `credible` moves the bone thresholds that cannot be true into `impossible`, and those that the other
    cochlea may have given into `unmasked`.
    """

    air: Audiogram = ()
    bone: Audiogram = ()
    declared: bool = False
    impossible: Audiogram = ()
    unmasked: Audiogram = ()

    def credible(self, other: "Conduction") -> "Conduction":
        """As the model and the flags may see it. `other` is the other ear."""
        impossible = tuple(point for point in self.bone if self._is_impossible(point))
        if len(impossible) >= _SPOILS_THE_CURVE * len(self.bone):
            impossible = self.bone
        kept = tuple(
            self._less_false_gap(_unless_felt(point)) for point in self.bone if point not in impossible
        )
        unmasked = tuple(point for point in kept if self._may_be_shadow(point, other))
        if not replace(self, bone=unmasked, declared=False).shows_gap:
            unmasked = ()
        bone = tuple(point for point in kept if point not in unmasked)
        return Conduction(self.air, bone, self.declared, impossible, unmasked)

    @property
    def shows_gap(self) -> bool:
        """The gap at 4 kHz varies too much to show one by itself."""
        wide = [(freq_hz, gap_db) for freq_hz, gap_db in self._gaps_db() if gap_db >= GAP_DB]
        lower_db = [gap_db for freq_hz, gap_db in wide if freq_hz < 3000]
        return self.declared or (bool(lower_db) and (len(wide) > 1 or lower_db[0] >= GAP_DB + 5))

    @property
    def has_gap(self) -> bool:
        """Whether to reckon with one: it is shown, or only masking could rule it out."""
        return self.shows_gap or bool(self.unmasked)

    @property
    def bone_wanted(self) -> bool:
        """Whether there is a loss from 500 to 4000 Hz with no bone threshold near it."""
        return any(
            all(abs(math.log2(bone.freq_hz / point.freq_hz)) > _NEAR_OCTAVES for bone in self.bone)
            for point in self.air
            if 500 <= point.freq_hz <= 4000 and point.bounds_db_hl[0] > NORMAL_DB_HL
        )

    @property
    def largest_gap_db(self) -> float:
        return max([0.0, *(gap_db for _, gap_db in self._gaps_db())])

    @property
    def cochlear(self) -> Audiogram:
        """The thresholds by air, less an air-bone gap whose size is known."""
        if not self.shows_gap:
            return self.air
        return tuple(
            replace(point, level_db_hl=max(point.stated_db_hl - (self.gap_db(point.freq_hz) or 0), -10))
            for point in self.air
        )

    def gap_db(self, freq_hz: float) -> float | None:
        """Never negative. None if no frequency within an octave has a bone threshold beside the air's."""
        gap_db = interpolated(self._gaps_db(), freq_hz, _NEAR_OCTAVES)
        return None if gap_db is None else max(gap_db, 0.0)

    def _gaps_db(self) -> list[tuple[int, float]]:
        """No response by air gives the least that the gap can be; none by bone says nothing of it."""
        return [
            (freq_hz, round(air_db_hl - bone_db_hl, 2))
            for freq_hz, bone_db_hl in heard_levels(self.bone)
            if (air_db_hl := self._least_by_air_db_hl(freq_hz)) is not None
        ]

    def _least_by_air_db_hl(self, freq_hz: float) -> float | None:
        return interpolated([(p.freq_hz, max(p.bounds_db_hl[0], -10)) for p in self.air], freq_hz)

    def _less_false_gap(self, bone: Point) -> Point:
        """The vibrator's reference level makes high tones seem better heard than they are."""
        air_db_hl = self._least_by_air_db_hl(bone.freq_hz)
        false_db = interpolated(_FALSE_GAP_DB, bone.freq_hz)
        if air_db_hl is None or not false_db or bone.status == "no_response":
            return bone
        gap_db = max(air_db_hl - bone.stated_db_hl, 0)
        return replace(bone, level_db_hl=bone.stated_db_hl + min(gap_db, false_db))

    def _is_impossible(self, bone: Point) -> bool:
        """Sound by air reaches the cochlea no better than by bone, and no middle ear stops it altogether."""
        if bone.level_db_hl is None:
            return False
        heard_db_hl, least_db_hl = level_at(self.air, bone.freq_hz), self._least_by_air_db_hl(bone.freq_hz)
        too_poor = heard_db_hl is not None and bone.bounds_db_hl[0] - heard_db_hl > GAP_DB + 5
        too_good = least_db_hl is not None and least_db_hl - bone.bounds_db_hl[1] > _WIDEST_GAP_DB
        return too_poor or too_good

    def _may_be_shadow(self, bone: Point, other: "Conduction") -> bool:
        """Both cochleae hear the vibrator, so an unmasked threshold is not surely the poorer ear's."""
        own_db_hl, others_db_hl = self._least_by_air_db_hl(bone.freq_hz), level_at(other.air, bone.freq_hz)
        if bone.masked or bone.status == "no_response" or own_db_hl is None or others_db_hl is None:
            return False
        by_bone_db_hl = level_at(other.bone, bone.freq_hz)
        cochlea_db_hl = others_db_hl if by_bone_db_hl is None else min(others_db_hl, by_bone_db_hl)
        return own_db_hl - others_db_hl >= GAP_DB and cochlea_db_hl <= bone.stated_db_hl + _RETEST_DB


def _unless_felt(bone: Point) -> Point:
    """A low tone that is strong enough to be felt shows only that the cochlea is no better than that."""
    felt_db_hl = interpolated(_FELT_FROM_DB_HL, bone.freq_hz)
    felt = bone.status == "threshold" and felt_db_hl is not None and bone.stated_db_hl >= felt_db_hl
    return replace(bone, status="no_response") if felt else bone
