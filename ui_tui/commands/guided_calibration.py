"""The guided calibration: for each earphone, its linearity and lowest valid level, then each frequency."""

from dsp.earphones import Earphone, Reading
from dsp.stimuli import EARS, OTHER, Ear
from edgetone.records.audiogram import STANDARD_FREQS_HZ
from firmware_app.protocol import Calibrate, Calibrations
from ui_tui.client import Client, DaemonError
from ui_tui.commands.dialogue import ask_confirming, ask_text, ask_yes
from ui_tui.commands.meter import Expected, Meter
from ui_tui.commands.output import Failure, note

LEVEL_DBFS = -40.0
LINEARITY_HZ = 1000
STEP_DB = 10.0
LINEAR_WITHIN_DB = 1.0
LEAST_LINEAR_DBFS = -70.0
"""An output that is not shown to be linear down to here is not calibrated at all."""

LOWEST_DBFS = -130.0
LOWEST_DB_HL = -10.0
EARS_ALIKE_DB = 5.0
"""The earphones of a pair are matched, so a larger difference is likelier a slip or a leak."""

_USUAL = Expected(80.0, 25.0, "from the usual earphones and amplifiers")


class GuidedCalibration:
    """Holds the readings as they come, so that a caller can save them if the technician gives up."""

    def __init__(self, daemon: Client, earphone: Earphone, meter: Meter, confirmed: bool) -> None:
        self._daemon, self._earphone, self._meter, self._confirmed = daemon, earphone, meter, confirmed
        self._levels_db_spl: dict[tuple[Ear, float], float] = {}
        self._floors_dbfs: dict[Ear, float] = {}
        self._on_coupler: Ear | None = None

    @property
    def readings(self) -> tuple[Reading, ...]:
        order = [(ear, freq_hz) for ear in EARS for freq_hz in STANDARD_FREQS_HZ]
        return tuple(
            Reading(ear, freq_hz, LEVEL_DBFS, self._levels_db_spl[ear, freq_hz], row)
            for row, (ear, freq_hz) in enumerate(order, 1)
            if (ear, freq_hz) in self._levels_db_spl
        )

    @property
    def floor_dbfs(self) -> float | None:
        return max(self._floors_dbfs.values(), default=None)

    def run(self) -> Calibrations:
        note(
            f"Calibrating the {self._earphone.name} on the {self._earphone.coupler} coupler.\n"
            "- Check the meter with its calibrator. Set it to Z (no weighting) and slow, and use its "
            "third-octave filter if it has one.\n"
            "- Fix the amplifier's gain where it will stay.\n"
            "- Each tone sounds until you type its reading, for a minute at most. Enter alone replays it.\n"
            "The tones' level is not known yet, and may be LOUD."
        )
        if not ask_yes("Are the earphones on nobody's head?"):
            raise Failure("take the earphones off first. Nothing was played")
        for ear in EARS:
            self._measure_linearity(ear)
            note("Now the other frequencies.")
            for freq_hz in STANDARD_FREQS_HZ:
                if freq_hz != LINEARITY_HZ:
                    self._measure(ear, freq_hz)
        while True:
            self._review()
            name, coupler = self._earphone.name, self._earphone.coupler
            request = Calibrate(name, coupler, self.readings, self.floor_dbfs, self._confirmed)
            try:
                return ask_confirming(self._daemon, request, Calibrations)
            except (DaemonError, Failure) as error:
                note(f"Not stored: {error}")

    def _measure(self, ear: Ear, freq_hz: float) -> float:
        if self._on_coupler != ear:
            ask_text(f"\nSeat the {ear.upper()} earphone on the coupler. Then press Enter.")
            self._on_coupler = ear
        level_db_spl = self._meter.read(ear, freq_hz, LEVEL_DBFS, self._expected(ear, freq_hz))
        self._levels_db_spl[ear, freq_hz] = level_db_spl
        return level_db_spl

    def _expected(self, ear: Ear, freq_hz: float) -> Expected:
        if (OTHER[ear], freq_hz) in self._levels_db_spl:
            return Expected(
                self._levels_db_spl[OTHER[ear], freq_hz], EARS_ALIKE_DB, "like the other earphone"
            )
        if freq_hz != LINEARITY_HZ:
            return Expected(self._levels_db_spl[ear, LINEARITY_HZ], 15.0, f"as at {LINEARITY_HZ} Hz")
        return _USUAL

    def _measure_linearity(self, ear: Ear) -> None:
        while (floor_dbfs := self._lowest_linear_dbfs(ear)) > LEAST_LINEAR_DBFS:
            note(
                f"The {ear} output is not linear within {LINEAR_WITHIN_DB:g} dB from "
                f"{LEVEL_DBFS + STEP_DB:g} to {LEAST_LINEAR_DBFS:g} dBFS. Look for a mistyped reading, "
                "a noisy room, the meter's range, or a limiter in the amplifier."
            )
            if not ask_yes("Measure it again?"):
                self._levels_db_spl.pop((ear, LINEARITY_HZ))
                raise Failure(f"the {ear} output is not linear, so no calibration was stored")
        self._floors_dbfs[ear] = floor_dbfs
        note(f"Linear down to {floor_dbfs:g} dBFS, which is {self._db_hl(ear, floor_dbfs):.0f} dB HL.")

    def _lowest_linear_dbfs(self, ear: Ear) -> float:
        """One step up, then down until the meter no longer follows or no quieter tone is of use."""
        self._measure(ear, LINEARITY_HZ)
        note("Now the linearity. Once the meter stops following the steps, type what it shows.")
        level_dbfs = LEVEL_DBFS
        if not self._follows(ear, level_dbfs + STEP_DB):
            return level_dbfs
        while level_dbfs > LEAST_LINEAR_DBFS or (
            level_dbfs > LOWEST_DBFS and self._db_hl(ear, level_dbfs) > LOWEST_DB_HL
        ):
            if not self._follows(ear, level_dbfs - STEP_DB):
                break
            level_dbfs -= STEP_DB
        return level_dbfs

    def _follows(self, ear: Ear, level_dbfs: float) -> bool:
        expected = Expected(self._linear_db_spl(ear, level_dbfs), LINEAR_WITHIN_DB, "from a linear output")
        return expected.holds(self._meter.read(ear, LINEARITY_HZ, level_dbfs, expected))

    def _linear_db_spl(self, ear: Ear, level_dbfs: float) -> float:
        return self._levels_db_spl[ear, LINEARITY_HZ] + level_dbfs - LEVEL_DBFS

    def _db_hl(self, ear: Ear, level_dbfs: float) -> float:
        return self._linear_db_spl(ear, level_dbfs) - self._earphone.retspl_db[LINEARITY_HZ]

    def _review(self) -> None:
        """Returns when the technician asks to store the readings."""
        while True:
            rows = {str(reading.row): reading for reading in self.readings}
            self._show(self.readings)
            typed = ask_text("Type 'store', or the number of a row to measure again:").casefold()
            while typed != "store" and typed not in rows:
                typed = ask_text(f"Type 'store', or a number from 1 to {len(rows)}:").casefold()
            if typed == "store":
                return
            if rows[typed].freq_hz == LINEARITY_HZ:
                self._measure_linearity(rows[typed].ear)
            else:
                self._measure(rows[typed].ear, rows[typed].freq_hz)

    @staticmethod
    def _show(readings: tuple[Reading, ...]) -> None:
        note(f"\ndB SPL at {LEVEL_DBFS:g} dBFS\n    Hz   row  right   row   left")
        half = len(STANDARD_FREQS_HZ)
        for right, left in zip(readings[:half], readings[half:], strict=True):
            apart_db = abs(right.coupler_db_spl - left.coupler_db_spl)
            note(
                f"{right.freq_hz:6g}{right.row:6}{right.coupler_db_spl:7.1f}{left.row:6}{left.coupler_db_spl:7.1f}"
                + (f"   {apart_db:.0f} dB apart: is one wrong?" if apart_db > EARS_ALIKE_DB else "")
            )
