"""The audiograms in a file, one entry to a patient and visit, and the choice among them.

A reader tells a `Collector` whose test it has found, and how to read it. Only the entry that is chosen has to
make sense, so one participant's odd cell never refuses another's audiogram.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import astuple, replace

from dsp.stimuli import EARS, Ear
from edgetone.files.cells import HIGHEST_PLAYED_DB_HL, NO_RESPONSE, Level, from_serial, iso_date, without_time
from edgetone.files.layout import Layout
from edgetone.files.mapping import Mappings
from edgetone.files.text import FormatError, Unsettled, listed, printable, quoted
from edgetone.records.audiogram import MAX_POINTS, Audiograms, Origin, Point
from edgetone.records.request import patient_id

MASKING_GAIN_DB = 10
"""Masking the other ear cannot improve a threshold by more than a retest does."""

_MOST_LISTED = 5
_MOST_NOTE_CHARS = 1000


class Supplied(Struct, frozen=True):
    """Thresholds from before the exam, as `ExamRequest` takes them. `patient` is whom the file names."""

    air: Audiograms = {}
    bone: Audiograms = {}
    origins: dict[Ear, Origin] = {}
    patient: str = ""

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


class Thresholds:
    """One entry while it is read. Every format treats a repeated point alike."""

    def __init__(self) -> None:
        self.count = 0
        self.passed_over: dict[str, None] = {}
        self.origins: dict[Ear, Origin] = {}
        """For an ear whose date or source is not the entry's own."""
        self.said: dict[str, str] = {}
        """By a column that may tell people or days apart, what the rows so far say."""
        self._notes: dict[str, None] = {}
        self._points: dict[tuple[bool, Ear, int, bool], tuple[Point, str]] = {}
        self._replaced: dict[tuple[Ear, int], None] = {}

    @property
    def has_air(self) -> bool:
        return any(not bone for bone, *_ in self._points)

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def pass_over(self, what: str) -> None:
        self.passed_over[what] = None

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
    def judging(self, bone: bool) -> Iterator[None]:
        """An exam can do without a bone threshold, so a fault in one is said and refuses nothing."""
        try:
            yield
        except FormatError as error:
            if not bone:
                raise
            self.pass_over(f"bone conduction at {str(error).partition('. ')[0]}")

    def add(self, ear: Ear, point: Point, where: str, bone: bool = False) -> None:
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
                self.replaces(ear, point.freq_hz)
                return
        raise FormatError(
            f"{where}: the {ear} ear has two different values at {point.freq_hz} Hz, "
            f"{_spelled(point)} here and {_spelled(other[0])} in {other[1]}"
        )

    def replaces(self, ear: Ear, freq_hz: int) -> None:
        self._replaced[ear, freq_hz] = None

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
            if freqs_hz := [str(freq_hz) for side, freq_hz in sorted(self._replaced) if side == ear]:
                notes.append(
                    f"Masked thresholds replace unmasked ones: {ear} ear, {listed(freqs_hz, 11)} Hz."
                )
        if self.passed_over:
            notes.append(f"Passed over: {listed(list(self.passed_over), _MOST_LISTED, '; ')}.")
        return notes


Read = Callable[[Thresholds], None]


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

    def is_anothers(self, patient: str | None) -> bool:
        return bool(patient is not None and self.source.patient) and not self.is_of(_id(patient or ""))

    def read(self, patient: str | None = None) -> Supplied:
        """Raises FormatError if this entry makes no sense. `patient` is whom it will be used for."""
        found = Thresholds()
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
        others = self.file.unused.get((self.source.patient, self.source.person), [])
        for source in (sitting.source for sitting in others[:_MOST_LISTED]):
            name = ", ".join(filter(None, (source.date, source.visit, source.sitting))) or "another test"
            found.pass_over(f"{printable(name)[:60]}, with no unaided air conduction")
        for what in self.file.passed_over:
            found.pass_over(what)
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
        return Supplied(air, bone, origins, self.source.patient)


class Collector:
    """The tests that a reader finds in the file called `name`."""

    def __init__(self, name: str, mappings: Mappings) -> None:
        self.name, self.mappings = name, mappings
        self.layouts: list[Layout] = []
        """Of each table in the file."""
        self.passed_over: list[str] = []
        """What belongs to no entry, such as a sheet without thresholds."""
        self.unused: dict[tuple[str, str], list[_Sitting]] = {}
        """By patient and person, the sittings that belong to no entry."""
        self._days: dict[Whose, list[_Sitting]] = {}

    @property
    def is_used(self) -> bool:
        return bool(self._days)

    def refusal(self, problem: str) -> FormatError:
        """It leads to the mapping, if the thresholds' own headings are not understood."""
        is_unsure = any(column.doubt for layout in self.layouts for column in layout.levels)
        return Unsettled(problem) if is_unsure else FormatError(problem)

    def ask_whose(self, wanted: str) -> None:
        """Raises if no column is known to name the person, and one might."""
        doubted = [column for layout in self.layouts for column in layout.may_name(wanted)]
        if doubted:
            headings = listed([column.name for column in doubted], _MOST_LISTED)
            raise Unsettled(f"no column is known to name the patient, but {headings} may")

    def add(self, source: Whose, read: Read, has_air: bool | None = None) -> None:
        """Unless the reader knows `has_air`, the test is read once to find out. One at fault may have it."""
        if has_air is None:
            try:
                read(found := Thresholds())
                has_air = found.has_air
            except FormatError:
                has_air = True
        if source.date[:5].isdigit():
            source = replace(source, date=from_serial(source.date))
        day = replace(
            source, patient=_id(source.patient), date=without_time(source.date), sitting="", aliases=()
        )
        sitting = _Sitting(source, read, has_air)
        if (sittings := self._days.setdefault(day, [sitting]))[0] is not sitting:
            sittings.append(sitting)

    def entries(self) -> list[FileEntry]:
        entries = []
        for day, sittings in self._days.items():
            for group in _grouped(sittings):
                if any(sitting.has_air for sitting in group):
                    source = day if group is sittings else replace(group[0].source, patient=day.patient)
                    entries.append(FileEntry(source, group, self))
                else:
                    self.unused.setdefault((day.patient, day.person), []).extend(group)
        if not entries:
            found = Thresholds()
            for sittings in list(self._days.values())[:_MOST_LISTED]:
                sittings[0].read(found)
            for what in self.passed_over:
                found.pass_over(what)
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
    whole = Thresholds()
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
    numbered, file = list(enumerate(entries, 1)), entries[0].file
    wanted_id = _id(patient or "")
    own = [(number, entry) for number, entry in numbered if wanted_id and entry.is_of(wanted_id)]
    if choose is not None:
        matches = _matching(numbered, own, choose)
        if not matches:
            file.ask_whose(choose)
            raise FormatError(f"no audiogram in the file matches {quoted(choose)}. {_offer(own or numbered)}")
        if len(matches) > 1:
            raise file.refusal(f"{len(matches):,} audiograms match {quoted(choose)}. {_offer(matches)}")
        return matches[0][1]
    if not own and (wanted_id or len(entries) > 1):
        file.ask_whose(wanted_id)
    if wanted_id and not own and all(entry.source.patient for entry in entries):
        names = listed([quoted(name) for name in dict.fromkeys(entry.source.patient for entry in entries)])
        raise FormatError(
            f"the file names {names}, not {quoted(wanted_id)}. If that is the same person, "
            f"name the audiogram with --choose: {_labels(numbered)}"
        )
    offered = own or numbered
    if len(offered) > 1:
        whose = f" of {quoted(wanted_id)}" if own else ""
        raise file.refusal(f"the file holds {len(offered):,} audiograms{whose}. {_offer(offered)}")
    number, entry = offered[0]
    if entry.source.caution:
        raise file.refusal(
            f"the only thresholds are {entry.source.caution}. To use them as they are, choose '#{number}'"
        )
    return entry


_Numbered = list[tuple[int, FileEntry]]


def _matching(numbered: _Numbered, own: _Numbered, choose: str) -> _Numbered:
    wanted = _id(choose)
    if not wanted:
        return []

    def is_then(source: Whose, when: str) -> bool:
        if when in (source.date, without_time(source.date), source.visit, source.sitting):
            return True
        return bool(day := iso_date(when)) and day == iso_date(source.date)

    def is_named(entry: FileEntry) -> bool:
        if entry.is_of(wanted):
            return True
        if not wanted.startswith(entry.source.patient):
            return False
        when = wanted.removeprefix(f"{entry.source.patient}, ")
        return wanted == entry.label or (when != wanted and is_then(entry.source, when))

    # Where the file knows this patient, a date alone must not fetch someone else's audiogram.
    matches = [pair for pair in own or numbered if is_then(pair[1].source, wanted) or is_named(pair[1])]
    matches = matches or [pair for pair in numbered if own and is_named(pair[1])]
    return matches or [pair for pair in numbered if wanted == f"#{pair[0]}"]


def _id(text: str) -> str:
    """As the daemon would spell it. Text that it would refuse equals no ID, and is only made fit to show."""
    if text.isascii() and text.isprintable():  # Nearly all, and a survey has 100,000.
        return text.strip()
    try:
        return patient_id(text)
    except ValueError:
        return printable(text)


def _labels(numbered: _Numbered) -> str:
    labels = [f"'#{number}' {entry.label[:100]}" for number, entry in numbered[:_MOST_LISTED]]
    return listed(labels + [""] * (len(numbered) - len(labels)), _MOST_LISTED, "; ")


def _offer(numbered: _Numbered) -> str:
    return f"Choose one by patient ID, date, visit or '#N': {_labels(numbered)}"


def _no_air(found: Thresholds, what: str) -> FormatError:
    held = ["bone conduction", *found.passed_over] if found.count else list(found.passed_over)
    only = f", only {listed(held, 3, '; ')}" if held else ""
    return FormatError(f"{what} holds no unaided air-conduction thresholds{only}")


def _spelled(point: Point) -> str:
    sign = {"threshold": "", "no_response": ">", "at_or_below": "<="}[point.status]
    level = "NR" if point.level_db_hl is None else f"{sign}{point.level_db_hl:g}"
    return f"{level} masked" if point.masked else level
