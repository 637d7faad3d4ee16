"""The practice's turns and their sounds, for a laptop and for the appliance alike. Pure logic.

The beeps are plainly there or plainly absent, so that an answer is right or wrong whatever the hearing.
Every level follows from that of the loudest sound, which the listener sets first. The offsets are tuned.
"""

from collections.abc import Sequence

import numpy as np

from dsp.ear import tone_db_spl
from dsp.noises import masker_band
from dsp.render import Renderer
from dsp.sound import Sound
from dsp.stimuli import Band, Ear, Interval, Intervals, Pulse, Ten, Tone
from dsp.sweep import SweepRenderer
from edgetone.records.result import Task

UNDER_LOUDEST_DB = 3.0
TEN_UNDER_TONE_DB = 15.0
BAND_UNDER_TONE_DB = 5.0
BAND_AT = 0.7
"""Of the tone's frequency: the band lies below the tone, as in the search for an edge."""

TURNS = (True, True, False, False)
TRACK = (True,) * 8 + (False,) * 8 + (True,) * 8 + (False,) * 8
"""Whether each pulse of the tracking has its beep. The noise grows while they do, and fades after."""

# Chosen, so that anyone who has understood the task passes.
TRACK_SWING_DB = 20.0
REACTION_PULSES = 3
TRACKED_SHARE = 0.8


def turns(task: Task, rng: np.random.Generator) -> list[bool]:
    """Whether each turn has the beeps. The first does, so that the listener knows what to listen for."""
    return [True] if task == "tracking" else [True, *map(bool, rng.permutation(TURNS))]


def sounds(
    task: Task | None, present: bool, ear: Ear, loudest: Tone, renderer: Renderer, rng: np.random.Generator
) -> list[Sound]:
    """One turn, to be played back to back. With no task it is the loudest sound: the beeps in every noise."""
    tone = Tone(loudest.freq_hz, loudest.level_db_hl - (UNDER_LOUDEST_DB if task else 0))
    ten, band = Ten(tone.level_db_hl - TEN_UNDER_TONE_DB), _band(tone)
    if task == "tracking":
        return _track(ear, tone, SweepRenderer(renderer, rng))
    judged = tone if present else None
    intervals = {
        None: (Interval(tone, (ten, band)),),
        "tones": (Interval(judged),),
        "tone_in_noise": (Interval(judged, (ten,)),),
        "three_sounds": (Interval(tone), Interval(None, (band,)), Interval(judged, (band,))),
    }
    return [renderer.trial(Intervals(ear, intervals[task]), rng)]


def tracked_rightly(held: Sequence[bool]) -> tuple[bool, bool]:
    """Whether YES was held through the beeps, and let go without them, after time to react to each change."""
    settled = [
        (TRACK[pulse], down)
        for pulse, down in enumerate(held[: len(TRACK)])
        if pulse >= REACTION_PULSES and TRACK[pulse - REACTION_PULSES] == TRACK[pulse]
    ]

    def followed(beeps: bool) -> bool:
        right = [down == beeps for there, down in settled if there == beeps]
        return bool(right) and sum(right) >= TRACKED_SHARE * len(right)

    return followed(True), followed(False)


def _band(tone: Tone, down_db: float = 0.0) -> Band:
    level_db_spl = tone_db_spl(tone) - BAND_UNDER_TONE_DB
    return masker_band(BAND_AT * tone.freq_hz, level_db_spl - down_db)


def _track(ear: Ear, tone: Tone, renderer: SweepRenderer) -> list[Sound]:
    height = np.cumsum(np.where(TRACK, 1, -1))
    rendered = []
    for beep, down_db in zip(TRACK, TRACK_SWING_DB * (1 - height / height.max()), strict=True):
        sound = renderer.render(Pulse(ear, tone, _band(tone, down_db)))
        rendered.append(Sound(sound.signal_pa * beep, sound.masker_pa))
    return [*rendered, renderer.close()]
