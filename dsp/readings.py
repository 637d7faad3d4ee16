"""A sound level meter's reading of a tone in the coupler."""

from msgspec import Struct

from dsp.stimuli import Ear

REQUIRED_FREQS_HZ = (250, 500, 1000, 2000, 3000, 4000, 6000, 8000)


class Reading(Struct, frozen=True):
    """0 dBFS is a full-scale sine. `row` is the line of the file that it came from, or 0."""

    ear: Ear
    freq_hz: float
    level_dbfs: float
    coupler_db_spl: float
    row: int = 0

    @property
    def full_scale_db_spl(self) -> float:
        return self.coupler_db_spl - self.level_dbfs
