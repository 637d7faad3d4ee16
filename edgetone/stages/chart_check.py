"""Whether a supplied audiogram is this ear's, today: a few tones in quiet, on either side of its thresholds.

A clear tone is played in each octave, since a place is not alive, nor a tone hidden by a noise, unless it can
be heard in quiet. Faint tones show that the ear is no better than charted, and that the other ear is not
answering for it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsp.scales import to_cam
from dsp.stimuli import Tone
from edgetone.choice.menu import SIGNALS_CAM, SIGNALS_HZ, Reach
from edgetone.model.profile import Profile
from edgetone.sounds.steps import Answered

# All tuned, so that a true audiogram seldom fails with a listener whose spread is 10 dB.
_CLEAR_DB, _FAINT_DB, _LOUDER_AFTER_A_MISS_DB = 12.0, 15.0, 3.0
_FAILS_AT = -3
_POOR_DB_HL, _OVER_THE_ROOM_DB = 45.0, 4.0
_OCTAVES_HZ = (500, 1000, 2000, 4000)
_NEAREST_CAM = 2.5
_BEARABLE_DB_HL = 80.0
"""Even to a normal ear. No faint tone is louder until one of this level has been missed."""


class CheckTone(NamedTuple):
    tone: Tone
    audible: bool


def probes(profile: Profile, reach: Reach) -> list[CheckTone]:
    """From soft to loud, since the ear may hear far better than its chart."""
    charted_db_hl, heard = np.round(reach.charted_db_hl), profile.responded_at(SIGNALS_HZ)
    clear_db_hl = np.maximum(charted_db_hl, np.ceil(reach.room_db_hl + _OVER_THE_ROOM_DB)) + _CLEAR_DB
    usable = reach.charted & heard & (clear_db_hl <= reach.loudest_db_hl)
    if not usable.any():
        return []
    clear: list[int] = []
    for cam in to_cam(_OCTAVES_HZ)[::-1]:
        at = int(np.where(usable, np.abs(SIGNALS_CAM - cam), np.inf).argmin())
        if all(abs(SIGNALS_CAM[at] - SIGNALS_CAM[other]) > _NEAREST_CAM for other in clear):
            clear.append(at)
    found = [CheckTone(Tone(float(SIGNALS_HZ[at]), float(clear_db_hl[at])), True) for at in clear]
    # The poor ones among those, and the middle of any stretch that is too poor for a clear tone.
    beyond = np.flatnonzero(reach.charted & ~usable & (SIGNALS_HZ > 400) & (SIGNALS_HZ < 5000))
    poor = [at for at in clear if charted_db_hl[at] >= min(_POOR_DB_HL, charted_db_hl[clear].max())]
    for at in (*poor, *beyond[len(beyond) // 2 :][:1].tolist()):
        level_db_hl = min(charted_db_hl[at] - _FAINT_DB, reach.loudest_db_hl[at], _BEARABLE_DB_HL + _FAINT_DB)
        if at not in poor and level_db_hl >= _BEARABLE_DB_HL + _FAINT_DB / 2:
            found.append(CheckTone(Tone(float(SIGNALS_HZ[at]), float(level_db_hl)), False))
        if (level_db_hl := min(level_db_hl, _BEARABLE_DB_HL)) >= max(reach.softest_db_hl[at], 0):
            found.append(CheckTone(Tone(float(SIGNALS_HZ[at]), float(level_db_hl)), False))
    return sorted(found, key=lambda probe: probe.tone.level_db_hl - _FAINT_DB * probe.audible)


def next_probe(planned: Sequence[CheckTone], answers: Sequence[Answered], reach: Reach) -> CheckTone | bool:
    """Each is played until the expected answer leads. True once all have passed, and False if one has
    failed."""
    in_quiet = [(a.judged.tone, a.heard) for a in answers if not a.judged.noises]
    for tone, audible in planned:
        lead = 0
        for played, heard in in_quiet:
            alike = played and abs(played.freq_hz - tone.freq_hz) < 2
            if played and alike and 0 <= played.level_db_hl - tone.level_db_hl <= _LOUDER_AFTER_A_MISS_DB:
                lead += 1 if heard == audible else -1
            if not _FAILS_AT < lead < 1:
                break
        if lead <= _FAILS_AT:
            return False
        if lead < 1:
            most_db_hl = reach.loudest_db_hl[tone.freq_hz == SIGNALS_HZ].item()
            louder_db = _LOUDER_AFTER_A_MISS_DB if audible and lead < 0 else 0.0
            return CheckTone(Tone(tone.freq_hz, min(tone.level_db_hl + louder_db, most_db_hl)), audible)
    return True
