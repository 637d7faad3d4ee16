"""Reading a sound level meter, with the technician's help, while the daemon plays a tone into the coupler."""

import math
from contextlib import suppress
from typing import NamedTuple

from dsp.stimuli import Ear
from edgetone.files import cells
from firmware_app.protocol import PlayReference
from ui_tui.client import Client, DaemonError
from ui_tui.commands.dialogue import ask_text
from ui_tui.commands.output import note

LOWEST_DB_SPL, HIGHEST_DB_SPL = -20.0, 140.0
UNIT = "db ?(?:spl|hl)?"
SAME_DB = 0.5
PRETEND_NOISE_DB_SPL = 0.0
"""Made up, so that a rehearsal meets the step at which a meter stops following."""

SILENCE = PlayReference("right", 1000, -200.0, duration_s=0.1)
"""Takes the place of the tone. `Stop` would also end an exam that someone has started meanwhile."""


class Expected(NamedTuple):
    level_db_spl: float
    within_db: float
    because: str
    unit: str = "dB SPL"

    def holds(self, level_db_spl: float) -> bool:
        return round(abs(level_db_spl - self.level_db_spl), 2) <= self.within_db


class Meter:
    """A `pretend` one, for a rehearsal, shows what the simulated earphones would give."""

    def __init__(self, daemon: Client, pretend: bool) -> None:
        self._daemon, self._pretend = daemon, pretend

    def read(self, ear: Ear | None, freq_hz: float, level_dbfs: float, expected: Expected) -> float:
        """With no `ear`, the vibrator's. A level that is not as expected counts only when it is typed twice
        running."""
        doubted = math.inf
        try:
            while True:
                self._play(PlayReference(ear, freq_hz, level_dbfs))
                if self._pretend and ear:
                    note(f"  The pretend meter shows {_pretend_db_spl(ear, freq_hz, level_dbfs):.1f}")
                typed = ask_text(
                    f"{ear or 'bone':>7} {freq_hz:4g} Hz at {level_dbfs:4g} dBFS. The meter reads, in "
                    f"{expected.unit}:"
                )
                if not typed:
                    continue
                level_db_spl = cells.number(typed, UNIT)
                if level_db_spl is None or not LOWEST_DB_SPL <= level_db_spl <= HIGHEST_DB_SPL:
                    note(f"  {typed[:40]!r} is not a reading. Type the unweighted level, such as 84.5")
                elif expected.holds(level_db_spl) or abs(level_db_spl - doubted) <= SAME_DB:
                    return level_db_spl
                else:
                    doubted = level_db_spl
                    usual = (
                        f"{expected.level_db_spl:.1f} {expected.unit}, give or take {expected.within_db:g}"
                    )
                    note(f"  Expected {usual}, {expected.because}.")
                    note("  Read the meter again; the same figure twice is kept.")
        finally:
            with suppress(DaemonError):
                self._daemon.tell(SILENCE)

    def _play(self, tone: PlayReference) -> None:
        while True:
            try:
                self._daemon.tell(tone)
                return
            except DaemonError as error:
                note(f"  No tone: {error}")
                ask_text("  The readings so far are kept. Mend this and press Enter, or give up with Ctrl-C.")


def _pretend_db_spl(ear: Ear, freq_hz: float, level_dbfs: float) -> float:
    from dsp.calibration import simulated_readings  # numpy is slow to load

    reading = next(each for each in simulated_readings() if (each.ear, each.freq_hz) == (ear, freq_hz))
    tone_db_spl = reading.full_scale_db_spl + level_dbfs
    return 10 * math.log10(10 ** (tone_db_spl / 10) + 10 ** (PRETEND_NOISE_DB_SPL / 10))
