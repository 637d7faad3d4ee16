"""What the database holds beside an exam's entries and result. A field added later needs a default."""

from typing import Literal

from msgspec import Struct

from dsp.earphones import Reading
from edgetone.records.request import ExamRequest
from edgetone.sounds.steps import Entry


class Control(Struct, frozen=True):
    """One mixer control, in the card's raw units, for each channel."""

    volume: tuple[int, ...] = ()
    muted: tuple[int, ...] = ()
    choice: str | None = None


MixerState = dict[str, Control]


class StoredMicrophone(Struct, frozen=True):
    """`full_scale_db_spl` is by octave. It holds for this `card`, with its capture controls at `gains`."""

    card: str
    gains: dict[str, list[int]]
    full_scale_db_spl: tuple[float, ...]


class StoredCalibration(Struct, frozen=True):
    earphone: str
    coupler: str
    readings: tuple[Reading, ...]
    floor_dbfs: float
    calibrated_at: str
    card: str
    mixer: MixerState
    lowest_db_hl: float
    vibrator_db_hl: dict[int, float] = {}
    microphone: StoredMicrophone | None = None


class StoredCheck(Struct, frozen=True):
    checked_at: str
    items: dict[str, bool]
    examiner: str

    @property
    def failed(self) -> list[str]:
        return [name for name, passed in self.items.items() if not passed]


class Opened(Struct, frozen=True, tag="opened"):
    """The first line of an exam's log: all that is needed to begin it again."""

    request: ExamRequest
    seed: int
    calibration: StoredCalibration
    simulated: bool
    started_at: str
    version: str
    warnings: tuple[str, ...]
    clinic: str = ""
    box: str = ""
    clock_wrong: bool = False


class Noted(Struct, frozen=True, tag="noted"):
    """Something that happened, and that the procedures need not know. A `warning` has its `text`."""

    event: Literal["resumed", "both_buttons", "underrun", "technician_answers", "patient_answers", "warning"]
    text: str = ""


class Stamp(Struct, frozen=True, tag="stamp"):
    """When the patient was last known to be there: by the calendar, and by the kernel's boot and uptime."""

    at: str
    boot: str = ""
    uptime_s: float = 0.0


class Held(Struct, frozen=True, tag="held"):
    """YES went down or up at this pulse of a sweep."""

    pulse: int
    held: bool


LogLine = Opened | Entry | Noted | Stamp | Held
