"""One row of an audiogram table: what it says of itself, and its thresholds.

Whatever could be a threshold and cannot be placed is refused by row and column.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from dsp.stimuli import Ear
from edgetone.files import cells
from edgetone.files.blocks import Blocks, Titles
from edgetone.files.cells import NO_RESPONSE, Level, flag, is_blank, is_level
from edgetone.files.columns import Column
from edgetone.files.entries import Thresholds
from edgetone.files.labels import Label, label
from edgetone.files.layout import Layout
from edgetone.files.table import Row
from edgetone.files.text import FormatError, Unsettled, quoted
from edgetone.records.audiogram import PointStatus

_STATUSES: dict[str, PointStatus] = {
    **dict.fromkeys(("threshold", "normal", "ok", "measured", "valid", "heard", "response"), "threshold"),
    **dict.fromkeys(("masked", "unmasked", "final", "tested"), "threshold"),
    **dict.fromkeys(("at or below", "alwaysresponse"), "at_or_below"),
    **dict.fromkeys(("nr", "no response", "noresponse", "not heard", "notheard"), "no_response"),
    **dict.fromkeys(("so", "scale out", "vt", "vibrotactile"), "no_response"),
}
_OPPOSITES = {"air": "bone", "unaided": "aided"}
_NO_ONE_EAR = ("both", "both ears", "au", "bilateral", "better", "worse")

_CurveKind = Literal["air", "bone", "other", "doubt"]


class RowLabel(NamedTuple):
    """What a row's own labels say. `column` is the one that names another curve, or is in `doubt`."""

    label: Label
    column: Column | None = None
    doubt: bool = False


def describe(layout: Layout, texts: tuple[str, ...]) -> RowLabel:
    meanings, freq_hz, doubt = set[str](), None, None
    for column, text in zip(layout.descriptions, texts, strict=True):
        found, answer, is_remark = label(text), flag(text), column.role == "remark"
        # Where each ear has its own columns, only the hearing aids can be binaural.
        is_persons = found.says("loss") or (layout.is_whole and found.words == ("binaural",))
        is_masking = found.says("masked") and not found.unknown
        if column.role == "yes if" and (answer is not None or (found.ear and not found.says("unaided"))):
            named = column.curve
            found = Label(frozenset(_OPPOSITES.get(m, "") for m in named) if answer is False else named)
        elif is_blank(text) or is_persons or (is_remark and not found.is_switch and not is_masking):
            continue
        elif _is_vague(found) and column.role not in ("ear", "frequency"):
            is_about_test = column.role in ("yes if", "conduction")
            if layout.says_air and not found.other_curves - {"bone"}:
                continue
            if column.role in ("label", "remark") or not (
                found.says("air", "earphone") or found.other_curves
            ):
                doubt = column if is_about_test or found.other_curves or "db" in found.words else doubt
                continue
        is_summary = found.says("pta") or cells.plain(text) in _NO_ONE_EAR
        if found.says("aided", "other", "summary") or (is_summary and column.role in ("ear", "frequency")):
            return RowLabel(found, column)
        if found.says("air") and found.says("bone") and not layout.says_air:
            doubt = column
        meanings |= found.meanings - {"right", "left"} if is_remark and column.number else found.meanings
        freq_hz = found.freq_hz if column.role == "frequency" else freq_hz
    return RowLabel(Label(frozenset(meanings), freq_hz), doubt, doubt is not None)


def _is_vague(found: Label) -> bool:
    return found.unknown or not (found.words or found.meanings)


def is_open(kind: str) -> bool:
    """Whether the cell says something, but names no curve."""
    found = label(kind)
    return _is_vague(found) and not (
        is_blank(kind) or found.other_curves or found.says("air", "earphone", "loss")
    )


def _refusal(row: Row, column: Column, problem: object) -> FormatError:
    return FormatError(f"{row.place(column.number, column.heading)}: {problem}")


class SeriesRow(Struct, frozen=True, gc=False):
    """One series in one row."""

    blocks: Blocks
    layout: Layout
    levels: list[Column]
    row: Row
    titles: Titles
    said: RowLabel
    steady: tuple[Column, ...] = ()
    """The status columns that say the same in each of the entry's rows, and may be about the person."""

    def has_air(self) -> bool:
        for column in self.levels:
            is_filled = not is_blank(column.text(self.row)) or self._is_marked(column)
            if is_filled and self._curve(column) in ("air", "doubt"):
                return True
        return False

    def read(self, found: Thresholds, steps: dict[float, str]) -> None:
        """`steps` gathers where each level by air first stands."""
        row, said = self.row, self.said
        if said.column and not said.doubt:
            under = f" under {quoted(said.column.heading)}" if said.column.heading else ""
            found.pass_over(f"rows that say {quoted(said.column.text(row))}{under}")
            return
        with found.judging(bone=not self.has_air()):
            self._check_shape()
            for column in self.levels:
                if (curve := self._curve(column)) == "other":
                    found.pass_over(f"the figures under {self.titles.curve_title}")
                elif curve == "bone":
                    with found.judging(bone=True):
                        self._read_cell(column, curve, found, {})
                else:
                    self._read_cell(column, curve, found, steps)

    def _read_cell(
        self, column: Column, curve: _CurveKind, found: Thresholds, steps: dict[float, str]
    ) -> None:
        level = self._level(column, found)
        if level is None:
            return
        if curve == "doubt":
            raise self._doubt(column)
        own = column.curve | self.said.label.meanings
        if "masked" in own or (self.titles.masked and "unmasked" not in own):
            level = level._replace(masked=True)
        where = self.row.place(column.number)
        if level.level_db_hl is not None and level.status == "threshold":
            steps.setdefault(level.level_db_hl, where)
        found.add(
            self._ear(column), level.at(_freq_hz(self.row, column, self.layout)), where, curve == "bone"
        )

    def _check_shape(self) -> None:
        row, layout = self.row, self.layout
        row.check_width(len(layout.columns))
        if len(row.cells) > len(layout.columns) and layout.overfull:
            problem = (
                f"is longer than the header, as is row {layout.overfull.number}, whose last cell is filled"
            )
            raise FormatError(f"row {row.number} {problem}. Give every column a heading")
        for column in layout.strays:
            if is_level(column.text(row)):
                problem = "stands under a heading that is not understood. Name it, or remove the column"
                raise _refusal(row, column, f"{quoted(column.text(row))} {problem}")
        air = [column for column in self.levels if not column.says("bone")]
        if len(air) > 1 and len(row.cells) <= air[-1].number and self.has_air():
            problem = "the row ends early. Keep an empty cell for each frequency that was not tested"
            raise _refusal(row, layout.columns[len(row.cells)], problem)

    def _curve(self, column: Column) -> _CurveKind:
        """A level's own `AC` outweighs a title's mention of bone, but not of hearing aids."""
        said = self.said
        if said.column:
            return "doubt" if said.doubt else "other"
        titles, own = self.titles, Label(column.curve) if column.says("air", "bone") else said.label
        is_bone = own.says("bone") and not own.says("air")
        curves = titles.curves
        if curves:
            curves -= {"bone"} if own.says("air", "earphone", "bone") else set()
            curves -= {"aided"} if column.says("unaided") or said.label.says("unaided") else set()
        if not curves or titles.curve_ear not in (
            None,
            column.ear or said.label.ear or titles.curve_ear,
        ):
            return "bone" if is_bone else "air"
        if not titles.is_sure and not is_bone:
            return "doubt"
        return "bone" if curves == {"bone"} else "other"

    def _doubt(self, column: Column) -> FormatError:
        problem = "cannot tell whether this is unaided air conduction, since"
        if doubted := self.said.column:
            text = quoted(doubted.text(self.row))
            return _refusal(self.row, doubted, f"{problem} the cell says {text}. Write AC if it is")
        return _refusal(self.row, column, f"{problem} it stands under {self.titles.curve_title}")

    def _ear(self, column: Column) -> Ear:
        row, said, ear_column = self.row, self.said.label, self.layout.nearest("ear", column)
        if ear_column is None or (said.ear and not ear_column.text(row)):
            unlabelled = None if said.says("right", "left") else self.titles.ear
            if ear := column.ear or said.ear or unlabelled:
                return ear
            place = row.place(column.number, column.heading)
            raise Unsettled(f"{place}: the ear is missing, since no column is known to say right or left")
        text = ear_column.text(row)
        found = label(text)
        if column.ear:
            # With a column for each ear, `ear` may name the affected one.
            if found.ear in (None, column.ear) or len({c.ear for c in self.levels}) > 1:
                return column.ear
            raise _refusal(row, column, f"the heading names one ear, and the row {quoted(text)}")
        if found.ear is None or found.unknown:
            problem = f"{quoted(text)} is not an ear" if text else "the ear is missing"
            raise _refusal(row, ear_column, f"{problem}. Write right or left")
        return found.ear

    def _is_marked(self, column: Column) -> bool:
        try:
            return bool(self.layout.marks[column.number] and self._level(column, Thresholds()))
        except FormatError:
            return False

    def _level(self, column: Column, found: Thresholds) -> Level | None:
        """The cell's level, with what a legend and the row's status and masking columns add to it."""
        row, layout = self.row, self.layout
        text = column.text(row)
        if column.number in layout.marking and flag(text) is not None:
            return None
        codes = self.blocks.codes
        try:
            is_code = bool(codes) and cells.number(text) in codes
            level = codes[cells.number(text)] if is_code else cells.level(text)
        except FormatError as error:
            raise _refusal(row, column, error) from None
        level = level and found.playable(level)
        if is_code or text != row.cell(column.number):
            meaning = (
                "not tested" if level is None else "no response" if level == NO_RESPONSE else quoted(text)
            )
            found.note(f"{quoted(row.cell(column.number))} was read as a code for {meaning}.")
        if "v" in cells.plain(text):
            found.note("A level that was felt and not heard (vibrotactile) was read as no response.")
        masked = False
        for mark in layout.marks[column.number]:
            if mark.role in ("masked", "masking noise", "threshold"):
                masked |= level is not None and _is_masked(row, mark)
            elif mark.text(row):
                if (status := _status(row, mark, mark in self.steady, found)) is None:
                    return None
                masked |= label(mark.text(row)).says("masked")
                if status == "no_response" or (status != "threshold" and level):
                    level = (level or NO_RESPONSE)._replace(status=status)
        return level._replace(masked=True) if level and masked else level


def _freq_hz(row: Row, column: Column, layout: Layout) -> int:
    if column.freq_hz:
        return column.freq_hz
    freq_column = layout.nearest("frequency", column) or column
    text = freq_column.text(row)
    found = label(text)
    if found.freq_hz is None or found.unknown:
        problem = f"{quoted(text)} is not an audiometric frequency" if text else "the frequency is missing"
        raise _refusal(row, freq_column, problem)
    return found.freq_hz


def _is_masked(row: Row, mark: Column) -> bool:
    note = mark.text(row)
    if (answer := flag(note)) is not None:
        return answer
    if mark.role == "threshold" or is_blank(note) or label(note).says("unmasked") or cells.plain(note) == "u":
        return False
    if label(note).says("masked") or (mark.role == "masking noise" and is_level(note)):
        return True
    raise _refusal(row, mark, f"{quoted(note)} does not say whether the level is masked. Write yes or no")


def _status(row: Row, mark: Column, is_steady: bool, found: Thresholds) -> PointStatus | None:
    """None for a point that was not tested."""
    note = mark.text(row)
    word = cells.plain(note).replace("_", " ").replace("-", " ")
    answer = flag(note)
    if answer is not None and mark.role != "status":
        return "no_response" if answer == (mark.role == "no response") else "threshold"
    if word in _STATUSES:
        return _STATUSES[word]
    if is_blank(word.strip()):
        return None if "t" in word else "threshold"
    if is_steady and not word.startswith(("no", "nr")):
        found.pass_over(f"{quoted(note)} under {quoted(mark.heading)}")
        return "threshold"
    raise _refusal(row, mark, f"{quoted(note)} is not a status. Write threshold, no_response or not tested")
