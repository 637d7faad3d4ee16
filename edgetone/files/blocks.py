"""A table's rows sorted into headers, titles and levels, without judging any level.

A title holds for the rows under it, so that a block headed "Bone conduction" is never taken for air.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from dsp.stimuli import Ear
from edgetone.files.cells import NO_RESPONSE, Level, flag, is_blank, is_level, plain
from edgetone.files.labels import OTHER_CURVES, is_heading, label
from edgetone.files.layout import Layout, stacked
from edgetone.files.mapping import Mappings
from edgetone.files.table import HEADER_WITHIN_ROWS, Row
from edgetone.files.text import FormatError, quoted

MAX_TITLE_CELLS = 10_000
"""Distinct ones. Words take a hundred times as long to read as levels."""

_MEANS = r" ?(?:=|:|stands for|means|indicates|denotes|is|(?:is )?coded as) ?"
_CODED = r"(?P<what>no[ -]response|nr|not tested|not obtained|missing)"
_LEGENDS = (
    re.compile(rf"(?<![\w.])(?P<code>-?\d+)(?: db(?: hl)?)?{_MEANS}{_CODED}\b"),
    re.compile(rf"\b{_CODED}{_MEANS}(?P<code>-?\d+)(?: db(?: hl)?)?(?:$|[;)]|[,.](?!\d))"),
)
_NAMED = re.compile(r"(?i)^(?:audiogram (?:for|of) (?=[a-z])|patient |subject )(?:patient )?(\S{0,30}\d\S*)$")
_TITLE_WORDS = ("right", "left", "air", "unaided", "masked", "unmasked", "visit", "note", *OTHER_CURVES)

_LayoutOf = Callable[[tuple[str, ...]], Layout]


class Titles(NamedTuple):
    """What lines such as `Left ear` and `Patient: P-104` say about the rows under them."""

    people: tuple[tuple[str, str], ...] = ()
    """Each key that names the patient, with its value."""
    date: str = ""
    visit: str = ""
    ear: Ear | None = None
    masked: bool = False
    curves: frozenset[str] = frozenset()
    curve_ear: Ear | None = None
    """The ear that `curves` was said of, if it was said of only one."""
    curve_title: str = ""
    is_sure: bool = True
    """False where the title is a sentence, or may have run out: its rows are refused, not passed over."""

    @property
    def names(self) -> tuple[str, ...]:
        """IDs first."""
        name = " ".join(value for key, value in self.people if label(key).says("name"))
        return (*(value for key, value in self.people if not label(key).says("name")), name)

    def after_row(self, row: Row) -> "Titles":
        split = (_NAMED.sub(r"patient:\1", cell).split(":", 1) for cell in row.cells)
        parts = [part.strip() for pair in split for part in pair if part.strip()]
        titles, used = self, set[int]()
        for i, (key, value) in enumerate(pairwise(parts)):
            found = label(key)
            is_on = flag(value) and (found.says("masked") or found.is_switch)
            if i in used or not (_is_key(key) or (found.meanings and flag(value) is not None and not is_on)):
                continue
            used |= {i, i + 1}
            if found.says("aside") or not _is_key(key):
                continue
            if found.says("date", "visit"):
                titles = titles._replace(date=value) if found.says("date") else titles._replace(visit=value)
            else:
                titles = titles._replace(people=(*titles.people[-3:], (key, value)), is_sure=False)
        rest = " ".join(part for i, part in enumerate(parts) if i not in used and flag(part) is None)
        return titles.after(rest, f"{quoted(rest)} in row {row.number}")

    def after(self, title: str, place: str) -> "Titles":
        found, titles = label(title), self
        is_about_curve = not found.unknown or found.says("kind", "level")
        if found.says("visit") and not found.unknown:
            titles = titles._replace(visit=title)
        if found.says("right", "left") and (found.says("ear") or not found.unknown):
            titles = titles._replace(ear=found.ear)
        if is_about_curve and found.says("masked", "unmasked", "air", "bone"):
            titles = titles._replace(masked=found.says("masked") and not found.unknown)
        if found.other_curves:
            titles = titles._replace(curves=found.other_curves, curve_ear=found.ear, curve_title=place)
            return titles._replace(is_sure=not found.unknown and not found.says("air", "unaided"))
        if is_about_curve and found.says("unaided"):
            return titles._replace(curves=titles.curves - {"aided"})
        if is_about_curve and found.says("air", "earphone"):
            return titles._replace(curves=titles.curves & {"aided"}, is_sure=False)
        return titles


class Blocks:
    """`rows` holds the rows of levels under each header, with the titles above them."""

    def __init__(self, rows: Iterable[Row], titles: Titles, mappings: Mappings) -> None:
        self.rows: dict[tuple[str, ...], list[tuple[Row, Titles]]] = {}
        self.codes: dict[float | None, Level | None] = {}
        """What a legend such as `999 = no response` says."""
        self.spl_footer = ""
        self.headless: list[Row] = []
        """The rows before the first header."""
        self._layout_of = lru_cache(maxsize=64)(lambda cells: Layout(cells, mappings.for_headings(cells)))
        self._titles, self._has_levels = titles, False
        self._layout: Layout | None = None
        self._under: list[tuple[Row, Titles]] = []
        self._upper: Row | None = None
        """The row above, while it could be the upper half of a header."""
        self._title_cells: set[str] = set()
        for count, row in enumerate(rows):
            if self._layout and _holds_levels(row, self._layout, self._layout_of):
                self._take_upper()
                self._has_levels = True
                if self._layout.levels and not is_level(text := row.cell(self._layout.levels[0].number)):
                    self._count_words([text])
                self._under.append((row, self._titles))
                self.spl_footer = ""
            elif not self._layout and count >= HEADER_WITHIN_ROWS:
                break
            elif not self._take_header(row):
                self.headless += [] if self._layout else [row]
                self._take_upper()
                if _may_be_upper(row):
                    self._upper = row
                else:
                    self._take_title(row)
        self._take_upper()

    def _take_upper(self) -> None:
        if self._upper:
            self._take_title(self._upper)
            self._upper = None

    def _take_title(self, row: Row) -> None:
        before, self._titles = self._titles, self._titles.after_row(row)
        if self._titles.people is not before.people:
            if self._has_levels or self._titles.people[-1][0] in dict(before.people):  # The next patient.
                self._titles = before._replace(people=()).after_row(row)
            self._has_levels = False
        text = "; ".join(map(plain, filter(None, row.cells)))
        if before.curve_title != self._titles.curve_title and "spl" in text and "mask" not in text:
            self.spl_footer = self._titles.curve_title
        for match in (match for legend in _LEGENDS for match in legend.finditer(text)):
            is_no_response = match["what"] == "nr" or "response" in match["what"]
            self.codes[float(match["code"])] = NO_RESPONSE if is_no_response else None

    def _count_words(self, texts: list[str]) -> None:
        self._title_cells.update(texts)
        if len(self._title_cells) > MAX_TITLE_CELLS:
            raise FormatError(f"the table has more than {MAX_TITLE_CELLS:,} different titles and headings")

    def _take_header(self, row: Row) -> bool:
        self._count_words(row.cells)
        upper = self._upper.cells if self._upper else None
        if self._layout and not (upper or self._under) and _are_headings(row.cells[1:]):
            upper = self._layout.headings
        layout = self._layout_of(tuple(stacked(upper, row.cells))) if upper else None
        if layout is None or not layout.is_header:
            layout = self._layout_of(tuple(row.cells))
            if not layout.is_header:
                return False
            self._take_upper()
        if {"purpose", "heard"} <= set(layout.headings):
            raise FormatError("this is a table of trials: the audiogram is in the JSON, Noah or FHIR export")
        if title := layout.title:
            self._titles = self._titles.after(title, f"{quoted(title)} in row {row.number}")
        # A new object, since no empty cell repeats what stands above a header.
        self._layout, self._upper, self._titles = layout, None, self._titles._replace()
        self._under = self.rows.setdefault(tuple(layout.headings), [])
        return True


def _is_key(text: str) -> bool:
    """Whether the cell introduces a fact about the test, as `Patient` and `Examiner` do."""
    found = label(text)
    is_plain = not found.unknown and not found.freq_hz
    return found.says("aside") or (is_plain and found.says("date", "visit", "patient", "id", "name"))


def _may_be_upper(row: Row) -> bool:
    filled = list(filter(None, row.cells))
    if len(filled) < 2 or not any(row.cells[2:]):
        return False
    groups = {
        meaning
        for text, after in pairwise([*row.cells, "?"])
        if not after
        for meaning in label(text).meanings
    }
    if groups >= {"right", "left"} or groups >= {"air", "bone"}:  # whatever stands beside them
        return True
    has_group = any(is_heading(text) and label(text).says("air", "level", "right", "left") for text in filled)
    return _are_headings(row.cells[1:]) or (has_group and "" in row.cells and not any(map(_is_key, filled)))


def _are_headings(texts: list[str]) -> bool:
    return any(texts) and all(is_heading(text) for text in texts if text)


def _holds_levels(row: Row, layout: Layout, layout_of: _LayoutOf) -> bool:
    """Whether the row belongs under the header, with levels or without, and is no title or new header."""
    if row.cells == layout.headings:
        return False
    filled = list(filter(None, row.cells))
    is_numbered = any(map(str.isdigit, filled[0]))
    if not is_numbered and (len(filled) == 2 or not layout.ids) and _is_key(filled[0]):
        return False
    if any(label(column.text(row)).ear for column in layout.having("ear")):
        return len(filled) > 1
    figures = []
    for column in layout.levels or layout.having("other test"):
        figures.append(text := column.text(row))
        if is_level(text) and not label(text).is_sure and not label(figures[0]).is_sure:
            return True
    # Frequencies look like levels that are out of range.
    is_like_header = any(map(is_heading, figures)) and not any(
        is_level(t) and not is_heading(t) for t in figures
    )
    if is_like_header and layout_of(tuple(row.cells)).is_header:
        return False
    if any(map(is_level, figures)) or any(label(c.text(row)).freq_hz for c in layout.having("frequency")):
        return True
    if not any(figures):  # Someone who was not tested: what their other cells say is about them.
        has_id = bool(layout.ids and row.cell(layout.ids[0].number))
        is_title = len(filled) == 1 or label(filled[0]).says(*_TITLE_WORDS)
        if has_id and (is_numbered or not is_title):
            return True
        return len(filled) > 2 and not label(filled[0]).meanings
    # A row of mistyped levels is no title. It has the table's width, or an ear in front.
    is_full = len(figures) > 1 and (all(figures) or all(map(is_blank, figures)))
    has_ear = len(filled) > 1 and is_heading(filled[0]) and label(filled[0]).ear is not None
    return (is_full or has_ear) and not _are_headings(figures)
