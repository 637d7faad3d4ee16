"""The audiograms in a file, one entry to a patient and visit, and the choice among them.

A reader tells a `Collector` whose test it has found, and how to read it. Only the entry that is chosen has to
make sense, so one participant's odd cell never refuses another's audiogram.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from dsp.stimuli import EARS, Ear
from edgetone.files.cells import HIGHEST_PLAYED_DB_HL, NO_RESPONSE, Level, from_serial, iso_date, without_time
from edgetone.files.layout import Layout
from edgetone.files.mapping import Mapping, Mappings
from edgetone.files.text import FormatError, Unsettled, listed, printable, quoted
from edgetone.records.audiogram import MAX_POINTS, Audiograms, Origin, Point
from edgetone.records.request import patient_id

MASKING_GAIN_DB = 10
"""Masking the other ear cannot improve a threshold by more than a retest does."""

Curve = Literal["air", "bone", "uncomfortable"]

_MOST_LISTED = 5
_MOST_UNUSED = 20
_MOST_NOTE_CHARS = 1000


class Supplied(Struct, frozen=True):
    """Thresholds from before the exam, as `ExamRequest` takes them. `patient` is whom the file names."""

    air: Audiograms = {}
    bone: Audiograms = {}
    origins: dict[Ear, Origin] = {}
    patient: str = ""
    uncomfortable: dict[Ear, dict[int, float]] = {}
    """Uncomfortable loudness levels in dB HL, by frequency in Hz."""

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for origin in self.origins.values() for note in origin.notes))


class Whose(Struct, frozen=True, gc=False):
    """Whose thresholds these are, as the file spells it.

    `aliases` are the patient's other names, and `person` parts two patients of one name. Two visits are never
    merged; two `sitting`s of one day are, unless they disagree. A `caution` keeps an entry from being taken
    without being chosen.
    """

    patient: str = ""
    date: str = ""
    visit: str = ""
    sitting: str = ""
    aliases: tuple[str, ...] = ()
    person: str = ""
    caution: str = ""


class EnteredThresholds:
    """One entry while it is read. Every format treats a repeated point alike."""

    def __init__(self) -> None:
        self.count = 0
        self.passed_over: dict[str, None] = {}
        self.uncomfortable: dict[tuple[Ear, int], float] = {}
        self.unread_uncomfortable: dict[str, None] = {}
        """Apart from the rest that was passed over, so that it never crowds them out of the notes."""
        self.origins: dict[Ear, Origin] = {}
        """For an ear whose date or source is not the entry's own."""
        self.said: dict[str, str] = {}
        """By a column that may tell people or days apart, what the rows so far say."""
        self.differing: dict[str, None] = {}
        """The unread columns that differ between the rows of a table."""
        self.replaced: set[tuple[Ear, int]] = set()
        """Where a masked threshold has replaced an unmasked one."""
        self._notes: dict[str, None] = {}
        self._points: dict[tuple[bool, Ear, int, bool], tuple[Point, str]] = {}

    @property
    def has_air(self) -> bool:
        return any(not bone for bone, *_ in self._points)

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def pass_over(self, what: str, is_uncomfortable: bool = False) -> None:
        (self.unread_uncomfortable if is_uncomfortable else self.passed_over)[what] = None

    def playable(self, level: Level) -> Level:
        """A threshold above what any audiometer plays stands for no response."""
        if level.status != "threshold" or (level.level_db_hl or 0) <= HIGHEST_PLAYED_DB_HL:
            return level
        self.note(
            f"{level.level_db_hl:g} dB HL was read as no response: "
            f"audiometers play up to {HIGHEST_PLAYED_DB_HL:g}."
        )
        return NO_RESPONSE._replace(masked=level.masked)

    @contextmanager
    def judging(self, curve: Curve) -> Iterator[None]:
        """An exam can do without the other curves, so a fault in one is said and refuses nothing."""
        try:
            yield
        except FormatError as error:
            if curve == "air":
                raise
            fault = error.args[0].partition(". ")[0]
            self.pass_over(f"bone conduction at {fault}" if curve == "bone" else fault, curve != "bone")

    def add(self, ear: Ear, point: Point, where: str, curve: Curve = "air") -> None:
        if curve != "uncomfortable":
            self._add_threshold(ear, point, where, curve == "bone")
        elif point.status != "no_response":
            if point.stated_db_hl <= 0:  # Some programs write these for not tested.
                raise FormatError(f"{where}: {point.stated_db_hl:g} dB HL is too low to be uncomfortable")
            self.limit(ear, point.freq_hz, point.stated_db_hl)

    def limit(self, ear: Ear, freq_hz: int, level_db_hl: float) -> None:
        """Of two uncomfortable levels, the lower counts."""
        self.uncomfortable[ear, freq_hz] = min(
            level_db_hl, self.uncomfortable.get((ear, freq_hz), level_db_hl)
        )

    def _add_threshold(self, ear: Ear, point: Point, where: str, bone: bool) -> None:
        """A masked threshold replaces the unmasked one, as on a clinic's chart."""
        self.count += 1
        other = self._points.setdefault((bone, ear, point.freq_hz, point.masked), (point, where))
        if other[0] == point:
            other = self._points.get((bone, ear, point.freq_hz, not point.masked), other)
            if other[0] == point:
                return
            masked, plain = (point, other[0]) if point.masked else (other[0], point)
            is_better = plain.level_db_hl is None or (
                (masked.level_db_hl or 0) < plain.level_db_hl - MASKING_GAIN_DB
            )
            if bone:
                return
            if masked.status == "no_response" or not is_better:
                self.replaced.add((ear, point.freq_hz))
                return
        problem = (
            f"{where}: the {ear} ear has two different values at {point.freq_hz} Hz, "
            f"{point.text} here and {other[0].text} in {other[1]}"
        )
        if self.differing:
            raise Unsettled(f"{problem}. Rows that differ under {listed(list(self.differing))} may be visits")
        raise FormatError(problem)

    def audiograms(self, bone: bool) -> Audiograms:
        by_ear: dict[Ear, dict[int, Point]] = {ear: {} for ear in EARS}
        for (is_bone, ear, freq_hz, _), (point, where) in sorted(self._points.items()):
            if is_bone == bone:
                by_ear[ear][freq_hz] = point
            if len(by_ear[ear]) > MAX_POINTS:
                raise FormatError(f"{where}: the {ear} ear has more than {MAX_POINTS} frequencies")
        return {ear: tuple(by_freq.values()) for ear, by_freq in by_ear.items() if by_freq}

    def notes(self) -> list[str]:
        notes = list(self._notes)[: 2 * _MOST_LISTED]
        for ear in EARS:
            if freqs_hz := [str(freq_hz) for side, freq_hz in sorted(self.replaced) if side == ear]:
                where = f"{ear} ear, {listed(freqs_hz, 11)} Hz"
                notes.append(f"Masked thresholds replace unmasked ones: {where}.")
        if self.differing:
            notes.append(f"Rows that differ under {listed(list(self.differing))} were merged.")
        if self.unread_uncomfortable:
            unread = listed(list(self.unread_uncomfortable), _MOST_LISTED, "; ")
            notes.append(f"Uncomfortable levels that set no limit: {unread}.")
        if self.passed_over:
            notes.append(f"Passed over: {listed(list(self.passed_over), _MOST_LISTED, '; ')}.")
        return notes


Read = Callable[[EnteredThresholds], None]


class _Sitting(Struct, frozen=True, gc=False):
    source: Whose
    read: Read
    has_air: bool


class FileEntry(Struct, frozen=True, gc=False):
    """One audiogram that a file offers."""

    source: Whose
    sittings: list[_Sitting]
    file: "Collector"

    @property
    def label(self) -> str:
        patient, date, visit, sitting, *_, caution = astuple(self.source)
        name = ", ".join(filter(None, (patient, date, visit, sitting))) or "no patient ID or date"
        return printable(f"{name} ({caution})" if caution else name)

    def is_of(self, patient: str) -> bool:
        """`patient` is in the spelling of `patient_id`."""
        aliases = [_id(alias) for sitting in self.sittings for alias in sitting.source.aliases if alias]
        return patient == self.source.patient or patient in aliases

    def is_at(self, when: str) -> bool:
        source = self.source
        if when in (source.date, without_time(source.date), source.visit, source.sitting):
            return bool(when)
        return bool(day := iso_date(when)) and day == iso_date(source.date)

    def is_named(self, wanted: str) -> bool:
        """By its patient, alone or with a date or visit, or by its whole label."""
        when = wanted.removeprefix(f"{self.source.patient}, ")
        return bool(wanted) and (
            self.is_of(wanted) or wanted == self.label or (when != wanted and self.is_at(when))
        )

    def is_anothers(self, patient: str | None) -> bool:
        return bool(patient is not None and self.source.patient) and not self.is_of(_id(patient or ""))

    def read(self, patient: str | None = None) -> Supplied:
        """Raises FormatError if this entry makes no sense. `patient` is whom it will be used for."""
        found = EnteredThresholds()
        if self.is_anothers(patient):
            found.note(
                "The file gives another name or ID than this exam's: the audiogram was chosen by hand."
            )
        if self.source.caution:
            found.note(f"The thresholds are {self.source.caution}.")
        merged: dict[str, None] = {}
        for sitting in self.sittings:
            before = found.count
            sitting.read(found)
            if found.count > before:
                merged[printable(sitting.source.sitting or sitting.source.date)[:40] or "the rest"] = None
        if not found.has_air:
            raise _no_air(found, f"the entry {quoted(self.label)}")
        if 1 < len(merged) < found.count:
            found.note(f"Merged into one audiogram: {listed(list(merged), 3, '; ')}.")
        self._read_unused(found)
        for what, is_uncomfortable in self.file.passed_over.items():
            found.pass_over(what, is_uncomfortable)
        measured_on = iso_date(self.source.date)
        if self.source.date and not measured_on:
            found.note(f"The file's date, {quoted(self.source.date)}, does not name one day beyond doubt.")
        air, bone, notes = found.audiograms(bone=False), found.audiograms(bone=True), tuple(found.notes())
        origins = {}
        for ear in air | bone:
            own = found.origins.get(ear, Origin(measured_on=measured_on))
            earlier = [printable(note)[:_MOST_NOTE_CHARS] for note in own.notes[: 4 * _MOST_LISTED]]
            name = printable(own.source)[:100] or self.file.name
            origins[ear] = Origin(name, iso_date(own.measured_on), tuple(dict.fromkeys((*earlier, *notes))))
        uncomfortable: dict[Ear, dict[int, float]] = {}
        for (ear, freq_hz), level_db_hl in sorted(found.uncomfortable.items()):
            uncomfortable.setdefault(ear, {})[freq_hz] = level_db_hl
        return Supplied(air, bone, origins, self.source.patient, uncomfortable)

    def _read_unused(self, found: EnteredThresholds) -> None:
        """The patient's tests with no air conduction give uncomfortable levels, if not of another visit."""
        own, unused = self.source, self.file.unused
        for whose in dict.fromkeys([(own.patient, own.person), ("", "")]):
            for day, sittings in unused.get(whose, [])[:_MOST_UNUSED]:
                other = EnteredThresholds()
                for sitting in sittings:
                    with suppress(FormatError):
                        sitting.read(other)
                when = printable(", ".join(filter(None, (day.date, day.visit))))[:60] or "another test"
                is_then = day.date in ("", _day(own.date)) and day.visit in ("", own.visit)
                if day.patient == own.patient and is_then:
                    for (ear, freq_hz), level_db_hl in other.uncomfortable.items():
                        found.limit(ear, freq_hz, level_db_hl)
                        found.note("Uncomfortable levels from a test with no air conduction were used too.")
                    found.unread_uncomfortable |= other.unread_uncomfortable
                elif other.uncomfortable or other.unread_uncomfortable:
                    found.pass_over(f"{when}, which may be of another visit or patient", True)
                if day.patient == own.patient and (other.count or not other.uncomfortable):
                    found.pass_over(f"{when}, with no unaided air conduction")


class Collector:
    """The tests that a reader finds in the file at `path`."""

    def __init__(self, path: Path, mappings: Mappings) -> None:
        self.name, self.mappings = printable(path.absolute().name)[:100], mappings
        self.layouts: list[Layout] = []
        """Of each table in the file."""
        self.titles: dict[str, None] = {}
        """The titles and names that a mapping may have to explain."""
        self.passed_over: dict[str, bool] = {}
        """What belongs to no entry, such as a sheet with no header, and if it is uncomfortable levels."""
        self.unused: dict[tuple[str, str], list[tuple[Whose, list[_Sitting]]]] = {}
        """By patient and person, the tests that belong to no entry."""
        self._days: dict[Whose, list[_Sitting]] = {}

    @property
    def is_used(self) -> bool:
        return bool(self._days)

    @property
    def known(self) -> list[Mapping]:
        return [self.mappings.for_headings(layout.headings) for layout in self.layouts]

    def check_mapping(self) -> None:
        """Raises unless the given mapping is one for this file, or the remembered one still fits it."""
        given = self.mappings.given
        if given and self.is_used and not self.layouts:
            raise FormatError("the file is no table, so it takes no mapping")
        if missing := given and self.layouts and given.missing_from(each.headings for each in self.layouts):
            raise FormatError(f"the mapping has columns that the file lacks: {listed(missing)}")
        if changed := [c for layout in self.layouts for c in layout.doubted if c.doubt == "changed"]:
            names = listed([f"{c.name} (taken for: {c._replace(doubt=None).phrase})" for c in changed], 6)
            raise Unsettled(f"what was remembered from another file may not be true of {names}")

    def doubts(self, wanted: str, when: bool) -> str:
        """The columns that may give the ID that is `wanted` or, if asked `when`, the day."""
        whose = {column.name: None for layout in self.layouts for column in layout.may_name(wanted)}
        days = {c.name: None for layout in self.layouts for c in layout.doubted if when and c.doubt == "when"}
        what = "the patient's ID" if whose else "the day of the test"
        return f"{listed(list(whose or days), _MOST_LISTED)} may give {what}" if whose or days else ""

    def refusal(self, problem: str, wanted: str, when: bool) -> FormatError:
        """It leads to the mapping if a column may be the cause, as any that holds what is `wanted` may."""
        columns = [column for layout in self.layouts for column in layout.columns if column.is_guess]
        holding = [
            f"{c.name} holds {quoted(wanted)}" for c in columns if c.role == "ignore" and wanted in c.texts
        ]
        if cause := self.doubts(wanted, when) or listed(holding, 1):
            return Unsettled(f"{cause}. As it is, {problem}")
        return Unsettled(problem) if any(c.doubt == "series" for c in columns) else FormatError(problem)

    def add(self, source: Whose, read: Read, has_air: bool | None = None) -> None:
        """Unless the reader knows `has_air`, the test is read once to find out. One at fault may have it."""
        if has_air is None:
            try:
                read(found := EnteredThresholds())
                has_air = found.has_air
            except FormatError:
                has_air = True
        source = replace(source, patient=_id(source.patient), date=from_serial(source.date))
        day = replace(source, date=_day(source.date), sitting="", aliases=())
        self._days.setdefault(day, []).append(_Sitting(source, read, has_air))

    def entries(self) -> list[FileEntry]:
        entries = []
        for day, sittings in self._days.items():
            for group in _grouped(sittings):
                if any(sitting.has_air for sitting in group):
                    entries.append(FileEntry(day if group is sittings else group[0].source, group, self))
                else:
                    self.unused.setdefault((day.patient, day.person), []).append((day, group))
        if not entries:
            found = EnteredThresholds()
            for sittings in list(self._days.values())[:_MOST_LISTED]:
                sittings[0].read(found)
            found.passed_over |= dict.fromkeys(self.passed_over)
            raise _no_air(found, "the file")
        return entries


def _grouped(sittings: list[_Sitting]) -> Iterable[list[_Sitting]]:
    """One day's sittings make one audiogram, unless they disagree: then they are a test and its retest."""
    if len(sittings) == 1:
        return [sittings]
    groups: dict[tuple[str, str], list[_Sitting]] = {}
    for sitting in sittings:
        groups.setdefault((sitting.source.date, sitting.source.sitting), []).append(sitting)
    if sum(any(sitting.has_air for sitting in group) for group in groups.values()) < 2:
        return [sittings]
    whole = EnteredThresholds()
    try:
        for group in groups.values():
            before = whole.count
            for sitting in group:
                sitting.read(whole)
            if whole.count == before + 1:
                break  # These are the times of single thresholds, not of audiograms to choose from.
    except FormatError:
        return groups.values()
    return [sittings]


def chosen(entries: list[FileEntry], patient: str | None, choose: str | None) -> FileEntry:
    """The entry for `patient`. One that the file gives to someone else is taken only if `choose` names it."""
    file, wanted_id, wanted = entries[0].file, _id(patient or ""), _id(choose or "")
    own = [entry for entry in entries if wanted_id and entry.is_of(wanted_id)]
    if wanted_id and not own and (doubts := file.doubts(wanted_id, when=False)):
        raise Unsettled(doubts)
    # A date or a visit alone never fetches someone else's audiogram.
    allowed = own or [entry for entry in entries if not (wanted_id and entry.source.patient)]
    offered = own or entries
    problem = f"the file holds {len(offered):,} audiograms" + (f" of {quoted(wanted_id)}" if own else "")
    if choose is not None:
        matches = [entry for entry in allowed if entry.is_at(wanted) or entry.is_named(wanted)]
        matches = matches or [entry for entry in entries if wanted_id and entry.is_named(wanted)]
        matches = matches or [entry for number, entry in enumerate(entries, 1) if wanted == f"#{number}"]
        if len(matches) == 1:
            return matches[0]
        offered = matches or offered
        problem = f"{len(matches):,} audiograms match" if matches else "no audiogram in the file matches"
        problem += f" {quoted(choose)}"
    elif allowed and len(offered) == 1:
        if not offered[0].source.caution:
            return offered[0]
        problem = f"the only thresholds are {offered[0].source.caution}"
    how = "Choose one by patient ID, date, visit or '#N'"
    if not allowed:
        names = listed([quoted(name) for name in dict.fromkeys(entry.source.patient for entry in entries)])
        problem = f"the file names {names}, not {quoted(wanted_id)}"
        how = "If that is the same person, name the audiogram with --choose"
    is_when = _share_patient(offered) or bool(iso_date(wanted.rpartition(", ")[2]))
    raise file.refusal(f"{problem}. {how}: {_labels(offered, entries)}", wanted_id or wanted, is_when)


def ask_before_offering(entries: list[FileEntry], patient: str) -> None:
    """Raises if a column must be explained before `patient` can be looked for among these."""
    own = [entry for entry in entries if entry.is_of(patient)]
    if len(own) != 1 and (doubts := entries[0].file.doubts(patient, when=_share_patient(own or entries))):
        raise Unsettled(doubts)


def _day(date: str) -> str:
    return iso_date(date := without_time(date)) or date


def _share_patient(entries: list[FileEntry]) -> bool:
    return len({entry.source.patient for entry in entries}) < len(entries)


def _id(text: str) -> str:
    """As the daemon would spell it. Text that it would refuse equals no ID, and is only made fit to show."""
    if text.isascii() and text.isprintable():  # Nearly all, and a survey has 100,000.
        return text.strip()
    try:
        return patient_id(text)
    except ValueError:
        return printable(text)


def _labels(offered: list[FileEntry], entries: list[FileEntry]) -> str:
    numbers = {id(entry): number for number, entry in enumerate(entries, 1)}
    labels = [f"'#{numbers[id(entry)]}' {entry.label[:100]}" for entry in offered[:_MOST_LISTED]]
    return listed(labels + [""] * (len(offered) - len(labels)), _MOST_LISTED, "; ")


def _no_air(found: EnteredThresholds, what: str) -> FormatError:
    curves = {"bone conduction": found.count, "uncomfortable levels (UCL)": found.uncomfortable}
    held = [*filter(curves.get, curves), *found.passed_over, *found.unread_uncomfortable]
    only = f", only {listed(held, 3, '; ')}" if held else ""
    return FormatError(f"{what} holds no unaided air-conduction thresholds{only}")
