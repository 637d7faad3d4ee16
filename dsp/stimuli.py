"""Sounds as frozen descriptions in dB and Hz. `dsp.render` turns them into pressure.

A tone of L dB HL is L + MAP dB SPL at the eardrum, so nothing here knows an earphone.
The timing is that of Schlittenlacher, Turner & Moore (2018), "Stimuli".
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Ear = Literal["right", "left"]
EARS: tuple[Ear, Ear] = ("right", "left")
CHANNEL: dict[Ear, int] = {"left": 0, "right": 1}
OTHER: dict[Ear, Ear] = {"left": "right", "right": "left"}

RATE_HZ = 48_000
RAMP_S = 0.02
PULSE_S = 0.15
PULSE_GAP_S = 0.1
INTERVAL_GAP_S = 0.3
ANSWER_GAP_S = 0.5
PERIOD_S, TONE_S = 0.4, 0.2  # of a Fast PTC
TEN_LOW_HZ = 354.0
TEN_HIGH_HZ = 6500.0

VIBRATOR_CHANNEL = 2
LOUDEST_BY_BONE_DB_HL = {500: 45.0, 1000: 60.0, 2000: 70.0, 4000: 70.0}
"""The vibrator's frequencies. On the forehead, some people feel a louder low tone (BSA; ISO 8253-1, 8.4)."""

LOWEST_CEILING_DB = 40.0
DEFAULT_CEILING_DB = 100.0
HIGHEST_CEILING_DB = 110.0


class Ceiling(Struct, frozen=True, forbid_unknown_fields=True):
    """The loudest tone, and the loudest sum of noises in one ear (RMS at the eardrum)."""

    tone_db_hl: float = DEFAULT_CEILING_DB
    noise_db_spl: float = DEFAULT_CEILING_DB

    def __post_init__(self) -> None:
        for level_db in (self.tone_db_hl, self.noise_db_spl):
            if not LOWEST_CEILING_DB <= level_db <= HIGHEST_CEILING_DB:
                raise ValueError(
                    f"a ceiling lies between {LOWEST_CEILING_DB:g} and {HIGHEST_CEILING_DB:g} dB, "
                    f"not at {level_db:g}"
                )

    def exceeds(self, other: "Ceiling") -> bool:
        return self.tone_db_hl > other.tone_db_hl or self.noise_db_spl > other.noise_db_spl

    def changed(self, tone_db_hl: float | None, noise_db_spl: float | None) -> "Ceiling":
        """None leaves a level as it is."""
        tone_db_hl = self.tone_db_hl if tone_db_hl is None else tone_db_hl
        return Ceiling(tone_db_hl, self.noise_db_spl if noise_db_spl is None else noise_db_spl)

    def lowered_to(self, other: "Ceiling") -> "Ceiling":
        return Ceiling(min(self.tone_db_hl, other.tone_db_hl), min(self.noise_db_spl, other.noise_db_spl))


class ComfortLimit(Struct, frozen=True, forbid_unknown_fields=True):
    """The loudest that one ear may be played, as pairs of Hz and dB HL. `dsp.comfort` applies it."""

    ear: Ear
    points: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        freqs_hz = [freq_hz for freq_hz, _ in self.points]
        if not (0 < len(freqs_hz) <= 200 and freqs_hz[0] > 0 and freqs_hz == sorted(freqs_hz)):
            raise ValueError("a limit of comfort has 1 to 200 frequencies, in rising order")
        if not all(-50 <= level_db_hl <= 150 for _, level_db_hl in self.points):
            raise ValueError("a limit of comfort is a hearing level")


Comfort = tuple[ComfortLimit, ...]


class Tone(Struct, frozen=True):
    """The level is that of a pulse's steady part."""

    freq_hz: float
    level_db_hl: float


class Band(Struct, frozen=True, tag="band"):
    """Noise that is flat at the eardrum, with its overall level there."""

    low_hz: float
    high_hz: float
    level_db_spl: float

    @property
    def centre_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2


class Ten(Struct, frozen=True, tag="ten"):
    """Threshold-equalizing noise, TEN(HL), in dB HL per ERB_N: the whole of it, or a band."""

    level_db_hl: float
    low_hz: float = TEN_LOW_HZ
    high_hz: float = TEN_HIGH_HZ

    @property
    def whole(self) -> bool:
        return (self.low_hz, self.high_hz) == (TEN_LOW_HZ, TEN_HIGH_HZ)


Noise = Band | Ten


class Interval(Struct, frozen=True):
    """Three pulses of a tone inside noises, which start and end one pulse gap outside them.

    If it is `by_bone`, the tone is for the vibrator on the forehead, and the noises are still the earphones'.
    """

    tone: Tone | None
    noises: tuple[Noise, ...] = ()
    other_ear: tuple[Noise, ...] = ()
    pulse_s: float = PULSE_S
    by_bone: bool = False

    @property
    def duration_s(self) -> float:
        return 3 * self.pulse_s + 4 * PULSE_GAP_S

    @property
    def band(self) -> Band | None:
        return next((noise for noise in self.noises if isinstance(noise, Band)), None)

    @property
    def ten(self) -> Ten | None:
        return next((noise for noise in self.noises if isinstance(noise, Ten)), None)


class Intervals(Struct, frozen=True):
    """A trial's sounds: one or three intervals after `lead_s` of silence. The listener judges the last."""

    ear: Ear
    intervals: tuple[Interval, ...]
    lead_s: float = 0.0
    gap_s: float = INTERVAL_GAP_S

    @property
    def judged(self) -> Interval:
        return self.intervals[-1]

    @property
    def sounds(self) -> Interval:
        """All that is played, which includes the tone that a catch trial of three sounds begins with."""
        return replace(self.judged, tone=self.judged.tone or self.intervals[0].tone)

    @property
    def duration_s(self) -> float:
        gaps_s = self.gap_s * (len(self.intervals) - 1)
        return self.lead_s + gaps_s + sum(interval.duration_s for interval in self.intervals)


class Swell(Struct, frozen=True):
    """Noises brought up gradually to their level, so that the patient can object."""

    ear: Ear
    noises: tuple[Noise, ...]
    other_ear: tuple[Noise, ...] = ()
    rise_db: float = 30.0
    duration_s: float = 3.0


class Pulse(Struct, frozen=True):
    """One period of a Fast PTC: a pulse of the tone in its middle, while every noise goes on."""

    ear: Ear
    tone: Tone
    masker: Band
    noises: tuple[Noise, ...] = ()
    other_ear: tuple[Noise, ...] = ()

    @property
    def sounds(self) -> Interval:
        return Interval(self.tone, (self.masker, *self.noises), self.other_ear)
