"""The appliance between exams: its calibration, its daily check, and whether the card still matches."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from dsp.calibration import DEFAULT_FLOOR_DBFS, Calibration, simulated_calibration, simulated_readings
from dsp.earphones import REQUIRED_FREQS_HZ, find_earphone
from dsp.limits import Limits
from dsp.stimuli import EARS, Ceiling
from firmware_app.appliance import clock
from firmware_app.appliance.plausibility import check_readings, surprises
from firmware_app.errors import Declined, Fault, declining, typed_text
from firmware_app.hardware.ports import Output
from firmware_app.protocol import Calibrate, Calibrations, CalibrationSummary, LogCheck
from firmware_app.store.file import Damage, StoreFault
from firmware_app.store.rows import StoredCalibration, StoredCheck
from firmware_app.store.store import Store
from model_tables.tables import TableError, Tables, load_tables

CALIBRATION_LASTS = timedelta(days=365)
"""The yearly calibration that the NHANES audiometry manual asks for."""

FLOOR_RANGE_DBFS = (-150.0, -40.0)
MAX_CHECK_ITEMS = 32
MAX_HISTORY = 1000

_BEFORE_ANY_RELEASE = datetime(2025, 1, 1, tzinfo=UTC)
_CLOCK_SLACK = timedelta(minutes=10)
_EXAMS_FOR_THE_CLOCK = 50


def checked_tables() -> Tables:
    try:
        return load_tables()
    except TableError as error:
        raise Fault(f"the model's tables cannot be used ({error})", "install Edgetone again") from None


def calibration_from(stored: StoredCalibration) -> Calibration:
    earphone = find_earphone(stored.earphone, stored.coupler)
    return Calibration(earphone, stored.readings, stored.floor_dbfs, stored.vibrator_db_hl)


def summarise_calibration(stored: StoredCalibration) -> CalibrationSummary:
    overdue = clock.now() - datetime.fromisoformat(stored.calibrated_at) > CALIBRATION_LASTS
    return CalibrationSummary(
        stored.earphone,
        stored.coupler,
        stored.calibrated_at,
        stored.card,
        stored.lowest_db_hl,
        overdue,
        bool(stored.vibrator_db_hl),
        bool(stored.microphone),
    )


class Upkeep:
    """`calibration` and `check` are the latest ones, and any thread may read them."""

    def __init__(self, store: Store, output: Output, simulated: bool) -> None:
        self.calibration: StoredCalibration | None = None
        self.check: StoredCheck | None = None
        self._store = store
        self._output = output
        self._simulated = simulated
        self._damage: Fault | None = None
        self._mixer_lock = threading.Lock()

    def load(self) -> None:
        """A damaged calibration is none, and a damaged check has not passed, so that a new one mends each."""
        try:
            self.calibration, self._damage = next(iter(self._store.calibrations(1)), None), None
        except Damage:
            self.calibration = None
            self._damage = Fault("the stored calibration is damaged", "restore a backup, or calibrate again")
        try:
            self.check = self._store.last_check()
        except Damage:
            self.check = StoredCheck(clock.now().isoformat(), {"its record is damaged": False}, "")
        if self._simulated and self.calibration is None:
            made_up = simulated_calibration()
            self.calibrate(Calibrate(made_up.earphone.name, None, simulated_readings(), made_up.floor_dbfs))
        if self._simulated and self.calibration and not self.calibration.vibrator_db_hl:
            self.calibration = replace(
                self.calibration, vibrator_db_hl=simulated_calibration().vibrator_db_hl
            )

    def calibration_fault(self) -> Fault | None:
        """Why there is no calibration for this card, if there is none."""
        if self.calibration is None:
            return self._damage or Fault("the appliance is not calibrated", "run `edgetone calibrate`")
        return None if self._output.problem else self._other_card(self.calibration)

    def ready_calibration(self) -> StoredCalibration:
        """The calibration in force, with the card restored to it."""
        if self.calibration is None:
            raise Declined(str(self.calibration_fault()))
        self.verify_card(self.calibration, restore=True)
        return self.calibration

    def verify_card(self, stored: StoredCalibration, restore: bool = False) -> None:
        """The levels hold only for the card, and the state of its mixer, that were calibrated."""
        output = self._output
        if fault := output.problem or self._other_card(stored):
            raise Fault(fault.cause, fault.remedy)
        with self._mixer_lock:
            names = output.mixer_differences(stored.mixer)
            if names and restore:
                self._restore_mixer(stored)
            elif names:
                raise Fault(
                    f"the card's mixer was changed ({', '.join(names)})", "resume, which sets it back"
                )

    def mixer_changed(self, stored: StoredCalibration, silent: bool) -> bool:
        """While the card is `silent`, it also raises if an exam could not set the mixer back.

        The mixer is left as it was found, since somebody may have set it for a new calibration.
        """
        with self._mixer_lock:
            changed, found = bool(self._output.mixer_differences(stored.mixer)), self._output.read_mixer()
            if changed and silent:
                try:
                    self._restore_mixer(stored)
                finally:
                    self._output.write_mixer(found)
        return changed

    def calibrate(self, request: Calibrate) -> None:
        floor_dbfs = DEFAULT_FLOOR_DBFS if request.floor_dbfs is None else request.floor_dbfs
        low, high = FLOOR_RANGE_DBFS
        if not low <= floor_dbfs <= high:
            raise Declined(f"the lowest valid level lies between {low:g} and {high:g} dBFS")
        with declining():
            earphone = find_earphone(request.earphone, request.coupler)
            check_readings(request.readings)
            calibration = Calibration(earphone, request.readings, floor_dbfs)
        if not request.confirm_change:
            self._require_no_surprise(calibration, request)
        limits = Limits(calibration, Ceiling())
        lowest_db_hl = max(limits.min_tone_db_hl(ear, hz) for ear in EARS for hz in REQUIRED_FREQS_HZ)
        with self._mixer_lock:
            mixer = self._output.read_mixer()
        stored = StoredCalibration(
            earphone=earphone.name,
            coupler=earphone.coupler,
            readings=request.readings,
            floor_dbfs=floor_dbfs,
            calibrated_at=clock.now().isoformat(),
            card=self._output.identity,
            mixer=mixer,
            lowest_db_hl=math.ceil(lowest_db_hl * 10) / 10,
        )
        self._store.add_calibration(stored)
        self.calibration, self._damage = stored, None

    def add(self, **part: object) -> None:
        """The vibrator or the microphone joins the calibration in force, and lasts only as long."""
        stored = replace(self.ready_calibration(), **part)
        with declining():
            calibration_from(stored)
        self._store.add_calibration(stored)
        self.calibration = stored

    def require_vibrator(self, calibrated: bool = True) -> None:
        if not self._output.has_vibrator:
            raise Declined("a vibrator needs the card's third channel: set audio.channels to 3 or more")
        if calibrated and not self.ready_calibration().vibrator_db_hl:
            raise Declined("the vibrator is not calibrated: run `edgetone calibrate --vibrator`")

    def history(self) -> Calibrations:
        return Calibrations(tuple(map(summarise_calibration, self._store.calibrations(MAX_HISTORY))))

    def log_check(self, request: LogCheck) -> None:
        if not 1 <= len(request.items) <= MAX_CHECK_ITEMS:
            raise Declined(f"a check has 1 to {MAX_CHECK_ITEMS} items")
        items = {typed_text("item's name", name): passed for name, passed in request.items.items()}
        check = StoredCheck(clock.now().isoformat(), items, typed_text("examiner", request.examiner))
        self._store.add_check(check)
        self.check = check

    @property
    def checked_today(self) -> bool:
        """A check that was made before the calibration says nothing of its level."""
        if self.check is None or not self.check.checked_at.startswith(clock.today()):
            return False
        checked = datetime.fromisoformat(self.check.checked_at)
        return self.calibration is None or checked >= datetime.fromisoformat(self.calibration.calibrated_at)

    @property
    def last_check(self) -> str:
        check = self.check
        last = f"{'FAILED' if check.failed else 'passed'} {_minute(check)}" if check else "never done"
        return last if self.checked_today else f"{last}, due today"

    @property
    def failure(self) -> str:
        """A sentence on the last daily check if it failed, however long ago that was."""
        if self.check is None or not self.check.failed:
            return ""
        return f"The last daily check, on {_minute(self.check)}, failed: {', '.join(self.check.failed)}."

    def overriding(self, override: bool, on_record: Sequence[str] = ()) -> tuple[str, ...]:
        """Raises if a failed check bars the exam. Returns what an override adds to the exam's record."""
        warning = f"{self.failure} The technician chose to test all the same."
        if not self.failure or warning in on_record:
            return ()
        if not override:
            raise Declined(
                f"{self.failure} Mend it, and run `edgetone check` again",
                needs="override_check",
                question="Levels or sides may be wrong, and the record will say so. Test all the same?",
            )
        return (warning,)

    def clock_fault(self) -> Fault | None:
        """A clock is known to be wrong only if it is behind a time that has already been stored."""
        calibration, check, now = self.calibration, self.check, clock.now()
        stamps = [calibration and calibration.calibrated_at, check and check.checked_at]
        with suppress(StoreFault):  # the database has a finding of its own
            stamps += [summary.started_at for summary in self._store.exams(limit=_EXAMS_FOR_THE_CLOCK)[0]]
        latest = max([_BEFORE_ANY_RELEASE, *(datetime.fromisoformat(stamp) for stamp in stamps if stamp)])
        if now + _CLOCK_SLACK >= latest:
            return None
        return Fault(
            f"the clock says {now:%Y-%m-%d %H:%M}, but {latest:%Y-%m-%d %H:%M} has already passed",
            "set the date with `timedatectl`, or fit a real-time clock",
        )

    def warnings(self) -> tuple[str, ...]:
        """What the reader of an exam that starts now should know about the instrument."""
        found = []
        if fault := self.clock_fault():
            found.append(f"This exam's date cannot be trusted: {fault.cause}.")
        if self.calibration and summarise_calibration(self.calibration).overdue:
            found.append(f"The calibration, of {self.calibration.calibrated_at[:10]}, was over a year old.")
        if not (self.checked_today or self.failure or self._simulated):
            today = self.check is not None and self.check.checked_at.startswith(clock.today())
            when = "after that day's calibration" if today else "on the day of the exam"
            found.append(f"No daily check of the earphones and buttons was logged {when}.")
        return tuple(found)

    def _restore_mixer(self, stored: StoredCalibration) -> None:
        self._output.write_mixer(stored.mixer)
        if names := ", ".join(self._output.mixer_differences(stored.mixer)):
            raise Fault(f"the card's mixer cannot be set as it was calibrated ({names})", "calibrate again")

    def _other_card(self, stored: StoredCalibration) -> Fault | None:
        if self._output.identity == stored.card:
            return None
        return Fault(
            f"the sound card is {self._output.identity}, but the calibration is for {stored.card}",
            "put that card back, or calibrate this one",
        )

    def _require_no_surprise(self, calibration: Calibration, request: Calibrate) -> None:
        stored = self.calibration
        made_up = self._simulated and stored is not None and stored.readings == simulated_readings()
        in_force = calibration_from(stored) if stored and not made_up else None
        if found := surprises(calibration, in_force, {reading.freq_hz for reading in request.readings}):
            raise Declined(
                "these readings differ by more than drift explains, so nothing was stored. Check level_dbfs, "
                "the meter and the coupler; if they are right, store them with --confirm-change",
                needs="confirm_change",
                question="Have you checked these readings, and do you know why they differ?",
                details=found,
            )


def _minute(check: StoredCheck) -> str:
    return f"{datetime.fromisoformat(check.checked_at):%Y-%m-%d %H:%M}"
