"""Békésy tracking: one sweep of a Fast PTC, a pulse at a time."""

from typing import Literal

from msgspec import Struct

from dsp.stimuli import Ear, Noise, Tone


class Sweep(Struct, frozen=True, tag="sweep"):
    """The masker glides from `start_hz` to `end_hz`, and rises in level while YES is held."""

    ear: Ear
    tone: Tone
    start_hz: float
    end_hz: float
    start_db_spl: float
    max_db_spl: float
    duration_s: float
    noises: tuple[Noise, ...] = ()
    other_ear: tuple[Noise, ...] = ()
    practice: bool = False
    stage: Literal["ptc"] = "ptc"
    task: Literal["tracking"] = "tracking"
