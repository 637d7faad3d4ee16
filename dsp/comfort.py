"""How loud a sound is for one ear's comfort, which depends on its frequency and on the hearing there.

A sound's *load* is its power over the power that the limit allows at each of its frequencies, summed. So a
tone or a noise may be played if its load is 1 or less, and a wide noise is held to its overall level.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from dsp.ear import map_db_spl
from dsp.noises import band_bins, level_db_spl, ten_power_per_hz
from dsp.scales import Floats, to_db, to_power
from dsp.stimuli import OTHER, RATE_HZ, Band, Comfort, ComfortLimit, Ear, Interval, Noise, Tone

_EVERY_HZ = np.arange(RATE_HZ // 2 + 1).clip(1)
_MAP_DB_SPL = map_db_spl(_EVERY_HZ)
_NO_LIMIT_DB_HL = 150.0

_USUAL_DB_HL = {20: 74, 30: 77, 40: 81, 50: 85, 60: 89, 70: 93, 80: 98, 90: 106, 120: 135}
"""By threshold: a level that fewer than 3 in 100 impaired ears of the Oldenburg Hearing Health Record found
uncomfortable (Jafri et al. 2025)."""
_SENSITIVE_DB, _LEAST_RANGE_DB = 12.0, 12.0  # chosen, for a patient who says that loud sounds hurt
_AROUND = (0.7, 1, 1.43)
_UNDER_KNOWN_DB = 4.0  # a tone and a noise, each at the limit, are 3 dB over it together
_UNDER_STOPPED_DB, _ALSO_TO_BLAME_DB = 8.0, 12.0  # chosen


def expected_db_hl(threshold_db_hl: Floats, sensitive: bool = False) -> Floats:
    """What an ear can be expected to bear, where this is its threshold."""
    usual_db_hl = np.interp(threshold_db_hl, list(_USUAL_DB_HL), list(_USUAL_DB_HL.values()))
    return np.asarray(
        np.maximum(usual_db_hl - sensitive * _SENSITIVE_DB, np.add(threshold_db_hl, _LEAST_RANGE_DB))
    )


def under_known(ear: Ear, uncomfortable_db_hl: Mapping[int, float]) -> ComfortLimit:
    """Each level holds for half an octave on either side, unless the next is lower."""
    freqs_hz, levels_db_hl = np.array(sorted(uncomfortable_db_hl.items()), float).T
    near_hz = np.unique(np.outer(freqs_hz, _AROUND).round())
    around_db_hl = np.interp(np.log(np.outer(near_hz, _AROUND)), np.log(freqs_hz), levels_db_hl)
    limit_db_hl = around_db_hl.min(axis=1) - _UNDER_KNOWN_DB
    return ComfortLimit(ear, tuple(zip(near_hz.tolist(), limit_db_hl.tolist(), strict=True)))


def under_stopped(ear: Ear, heard: Interval, expected: Comfort) -> Comfort:
    """After a sound was too loud: a limit around each part of it that was near the loudest, as expected."""
    own: tuple[Tone | Noise, ...] = (*heard.noises, *([heard.tone] if heard.tone else []))
    parts = [(ear, sound) for sound in own] + [(OTHER[ear], noise) for noise in heard.other_ear]
    if heard.by_bone and heard.tone:
        parts.append((OTHER[ear], heard.tone))
    loads_db = [float(to_db(load(expected, side, [sound]))) for side, sound in parts]
    return tuple(
        _around(side, sound)
        for (side, sound), load_db in zip(parts, loads_db, strict=True)
        if load_db >= max(loads_db) - _ALSO_TO_BLAME_DB
    )


def _around(ear: Ear, sound: Tone | Noise) -> ComfortLimit:
    low_hz, high_hz = (sound.freq_hz,) * 2 if isinstance(sound, Tone) else (sound.low_hz, sound.high_hz)
    level_db_hl = round(float(to_db(load((ComfortLimit(ear, ((1000, 0),)),), ear, [sound]))), 1)
    sides = [(1.26, level_db_hl - _UNDER_STOPPED_DB), (2, level_db_hl + 5), (4, _NO_LIMIT_DB_HL)]
    below = [(round(max(low_hz, 20) / ratio), db_hl) for ratio, db_hl in reversed(sides)]
    return ComfortLimit(ear, (*below, *((round(high_hz * ratio), db_hl) for ratio, db_hl in sides)))


@lru_cache(8)
def load_per_power(comfort: Comfort, ear: Ear) -> Floats:
    """By frequency in Hz, for a power re 20 µPa at the eardrum."""
    limit_db_hl = np.full(len(_EVERY_HZ), _NO_LIMIT_DB_HL)
    for freqs_hz, levels_db_hl in (np.array(limit.points).T for limit in comfort if limit.ear == ear):
        limit_db_hl = np.minimum(limit_db_hl, np.interp(np.log(_EVERY_HZ), np.log(freqs_hz), levels_db_hl))
    return to_power(-limit_db_hl - _MAP_DB_SPL)


def load(comfort: Comfort, ear: Ear, sounds: Iterable[Tone | Noise]) -> float:
    weight, total = load_per_power(comfort, ear), 0.0
    for sound in sounds:
        if isinstance(sound, Tone):
            at = round(sound.freq_hz)
            total += float(to_power(sound.level_db_hl + _MAP_DB_SPL[at]) * weight[at])
        else:
            shape = None if isinstance(sound, Band) else ten_power_per_hz(sound)
            mean_weight = np.average(weight[band_bins(sound)], weights=shape)
            total += float(to_power(level_db_spl(sound)) * mean_weight)
    return total
