"""A table's columns, by what they mean: as a mapping says, or else as guessed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest

from edgetone.files.cells import AUDIOMETRIC_FREQS_HZ, is_level, plain
from edgetone.files.columns import DESCRIPTIONS, MARKS, Column, Role
from edgetone.files.guess import guessed, is_like_an_id
from edgetone.files.labels import OTHER_CURVES, is_heading, label
from edgetone.files.mapping import Mapping
from edgetone.files.table import Row
from edgetone.files.text import FormatError, quoted

_MOST_MARKS = 40


class Layout:
    """`sample` holds some rows from under the header. Each of `series` makes an audiogram."""

    def __init__(self, headings: Sequence[str], mapping: Mapping | None, sample: Sequence[Row] = ()) -> None:
        self.headings, self.mapping, self.sample = list(headings), mapping, sample
        self.columns = guessed(headings, sample)
        if mapping:
            self.columns = mapping.applied(self.columns)
        self._by_role: dict[Role, list[Column]] = defaultdict(list)
        for column in self.columns:
            self._by_role[column.role].append(column)
        self.levels = self.having("threshold")
        self.series: dict[str, list[Column]] = {} if self.levels else {"": []}
        for column in self.levels:
            self.series.setdefault(column.series, []).append(column)
        self.is_wide = any(column.freq_hz for column in self.columns)
        self.is_whole = self.is_wide and {column.ear for column in self.levels} >= {"right", "left"}
        """Whether each row holds both ears."""
        self.says_air = any(column.says("air") for column in self.levels)
        self.descriptions = [column for column in self.columns if column.role in DESCRIPTIONS]
        self.ids = self.having("patient") or self.having("name")
        is_open = {"what": True, "whose": not self.ids, "when": not self.having("date")}
        self.doubted = [c for c in self.columns if c.doubt and is_open[c.doubt] and c.role != "threshold"]

    @cached_property
    def overfull(self) -> Row | None:
        """A row with a filled cell beyond the last heading."""
        return next((row for row in self.sample if any(row.cells[len(self.columns) :])), None)

    def having(self, *roles: Role) -> list[Column]:
        if len(roles) == 1:
            return self._by_role[roles[0]]
        return [column for role in roles for column in self._by_role[role]]

    def may_name(self, wanted: str) -> list[Column]:
        """The columns that might say whose a row is, when this ID is wanted.

        Under a heading unlike an ID's, one that never changes counts only if it is written as that ID is.
        """
        columns = []
        for column in (each for each in self.doubted if each.doubt == "whose"):
            texts = {text for row in self.sample if (text := column.text(row))}
            if is_like_an_id(column.heading) or len(texts) > 1 or _form(wanted) in map(_form, texts):
                columns.append(column)
        return columns

    def proposal(self, so_far: Mapping) -> Mapping:
        """`so_far`, with this table's own mapping, and a guess for each column that neither has."""
        own = self.mapping or Mapping()
        return Mapping(own.columns | so_far.columns, own.codes | so_far.codes).with_columns(self.columns)

    def example(self, column: Column) -> str:
        """A few of its cells."""
        texts = dict.fromkeys(filter(None, (row.cell(column.number) for row in self.sample)))
        return ", ".join(quoted(text) for text in list(texts)[:3])

    @property
    def title(self) -> str:
        """The corner of `Bone,500,1000` or `Right,500,1000`, which names the block."""
        corner = self.columns[0]
        found = label(corner.heading)
        is_curve = found.says("air") != bool(found.other_curves) and (found.is_switch or found.says("other"))
        is_curve |= found.says("bone") and not found.says("air")
        is_title = self.is_wide and corner.role == "label" and not found.freq_hz and (found.ear or is_curve)
        return corner.heading if is_title else ""

    @cached_property
    def is_header(self) -> bool:
        curves = self.having("threshold", "other test")
        if (
            self.mapping
            and not all(c.is_guess for c in curves)
            and not self.mapping.missing_from([self.headings])
        ):
            return True
        if not self.is_wide:
            return bool(curves and self.having("frequency"))
        curves = [
            c for c in curves if c.freq_hz in AUDIOMETRIC_FREQS_HZ or (c.freq_hz and self.having("ear"))
        ]
        # A row such as `2,4,8` may be thresholds as well as kHz.
        is_sure = any(label(column.heading).is_sure or not is_level(column.heading) for column in curves)
        if not curves or not (is_sure or "khz" in plain(self.headings[0]) or curves[0].heading[2:].isdigit()):
            return False
        is_long_row = sum(map(is_level, self.headings)) > 1  # As `right,500,20` is.
        return len(curves) > 1 or (bool(self.having("ear") or curves[0].ear) and not is_long_row)

    @cached_property
    def marks(self) -> dict[int, list[Column]]:
        """By a level's column, those that qualify it: `masked` any level, `R500 masked` only `R500`."""
        masked = [column for column in self.levels if column.says("masked")]
        twins = {(column.freq_hz, column.ear) for column in masked}
        marks: dict[int | None, list[Column]] = defaultdict(list)
        for mark in self.having(*MARKS) + masked:
            # The noise belongs to the masked threshold, where that has a column of its own.
            if not (mark.role == "masking noise" and (mark.freq_hz, mark.ear) in twins):
                marks[mark.freq_hz].append(mark)
            if len(marks[mark.freq_hz]) > _MOST_MARKS:
                raise FormatError(f"more than {_MOST_MARKS} columns give one frequency's masking or status")
        return {
            level.number: [
                mark for hz in {None, level.freq_hz} for mark in marks[hz] if _qualifies(mark, level)
            ]
            for level in self.levels
        }

    @cached_property
    def marking(self) -> set[int]:
        """The columns that qualify another."""
        return {mark.number for marks in self.marks.values() for mark in marks}

    @cached_property
    def strays(self) -> list[Column]:
        """Columns beside the levels whose heading is missing, or is a mistyped frequency."""
        beside = range(max(self.levels[0].number - 1, 1), self.levels[-1].number + 2) if self.levels else ()
        return [
            column
            for column in self.having("ignore", "label")
            if column.is_guess
            and column.number in beside
            and re.fullmatch(r"|#[A-Z/0]+[!?]|\d[\dOo.,]+ ?(Hz)?", column.heading)
        ]

    def nearest(self, role: Role, level: Column) -> Column | None:
        """Tables that stand side by side each have their own ear or frequency column, on their left."""
        columns = self.having(role)
        before = [column for column in columns if column.number < level.number]
        return before[-1] if before else columns[0] if columns else None


def _form(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"\D+", "a", text))


def _qualifies(mark: Column, level: Column) -> bool:
    if mark.ear not in (None, level.ear) or (mark.role == "threshold" and level.says("masked")):
        return False
    is_general = mark.role != "threshold" and not mark.freq_hz and not mark.says("air", "bone")
    return is_general or mark.says("bone") == level.says("bone")


def stacked(upper: list[str], lower: list[str]) -> list[str]:
    """A header of two rows as one. A heading above spans the empty cells on its right."""
    headings, span = [], ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        span, found = above or span, label(below)
        group = label(span)
        is_curve = (
            group.ear or group.freq_hz or group.says("air", "unaided", "masked", "visit", *OTHER_CURVES)
        )
        if above and above == below:  # one cell, merged over both rows
            span = span_here = ""
        elif found.says("patient", "id", "name", "date", "aside", "note", "ear") and not found.ear:
            span_here = above if is_heading(above) and not is_curve else ""
        elif is_curve or (found.freq_hz and group.unknown and span != upper[0]):
            span_here = span if below else above
        else:
            span_here = "" if group.unknown and is_heading(below) else above
        headings.append(f"{span_here} {below}".strip())
    return headings
