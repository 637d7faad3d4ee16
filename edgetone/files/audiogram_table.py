"""Audiograms from a table: wide, long or transposed, in one block or several, on one sheet or several.

Rows are gathered by whose they are, and judged only when their entry is read.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from edgetone.files import cells
from edgetone.files.blocks import Block, read_blocks
from edgetone.files.cells import is_blank
from edgetone.files.columns import Column
from edgetone.files.entries import Collector, EnteredThresholds, Whose
from edgetone.files.labels import is_heading, label
from edgetone.files.layout import Layout
from edgetone.files.table import Row
from edgetone.files.table_row import RowLabel, SeriesRow, describe
from edgetone.files.text import FormatError, Unsettled, at, listed, quoted
from edgetone.files.titles import Titles, legend, spl_caveat

CODES_IN_RANGE = (99, -9, -1)
"""Some programs write these for no response or not tested. Among steps of 5 dB they are no thresholds."""

_ONE_STEP_DB = 5
_DITTO = "ditto"
"""Stands for an empty cell under `BC`, which may repeat it or mean the usual kind."""

_Sheet = list[tuple[Block, Layout]]


def read_sheets(sheets: dict[str, Iterable[Row]], collector: Collector) -> bool:
    """Whether any has an audiogram's header. A table that is no workbook is one sheet, with no name."""
    blocks = {name: read_blocks(rows, collector.mappings) for name, rows in sheets.items()}
    tables = {name: _with_layouts(each, collector) for name, each in blocks.items() if each[0].rows}
    if not tables and any(each[0].headings for each in blocks.values()):
        raise FormatError("the table has a header, but no rows of levels")
    if not tables:
        _ask_for_header(max((each[0].titles for each in blocks.values()), key=len, default=[]), collector)
        return False
    for name in (name for name in blocks if blocks[name][0].titles and name not in tables):
        collector.passed_over[f"the sheet {quoted(name)}"] = label(name).names_uncomfortable
    answers = {title: said for known in collector.known for title, said in known.titles.items()}
    outer = Titles(answers).after_file(collector.name, _curves_within(tables))
    named = {name: outer.after_sheet(name) for name in tables}
    # Sheets called `Left` or `Bone` are parts of an audiogram. Under other names, each has its own.
    are_apart = len({own for _, own in named.values() if own}) > 1
    collector.titles |= dict.fromkeys(tables if are_apart else ())
    for name, (titles, own) in named.items():
        groups: dict[Whose, list[SeriesRow]] = defaultdict(list)
        for layout, rows, under in _runs(tables[name], titles, blocks[name][-1].titles):
            collector.titles |= dict.fromkeys(under.in_doubt)
            for source, line in _lines(rows, layout, under, own if are_apart else ""):
                groups[source].append(line)
        place = f"sheet {quoted(name)}" if len(sheets) > 1 else ""
        for source, lines in groups.items():
            collector.add(source, _TableTest(lines, place, collector), any(map(SeriesRow.has_air, lines)))
    return True


def _with_layouts(blocks: list[Block], collector: Collector) -> _Sheet:
    """Blocks with the same headings share a layout, which is guessed from all their rows."""
    rows: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for block in blocks[:-1]:
        rows[block.headings] += block.rows
    codes = legend([row for block in blocks for row in block.titles])
    layouts = {key: collector.mappings.layout(key, rows[key], codes) for key in rows}
    collector.layouts += layouts.values()
    if any(len(layout.rows) * len(layout.series) > cells.MAX_ROWS for layout in layouts.values()):
        raise FormatError(f"the table holds more than {cells.MAX_ROWS:,} audiograms")
    return [(block, layouts[block.headings]) for block in blocks[:-1]]


def _ask_for_header(rows: list[Row], collector: Collector) -> None:
    """Where no header is understood, the first row that is nearly full is offered for a mapping."""
    widths = [sum(map(bool, row.cells)) for row in rows]
    if max(widths, default=0) > 1:
        first = next(index for index, width in enumerate(widths) if width > 0.7 * max(widths))
        collector.layouts.append(collector.mappings.layout(rows[first].cells, rows[first + 1 :]))


def _curves_within(tables: dict[str, _Sheet]) -> set[str]:
    """The other curves that the file has places of its own for, by a heading, label, title or sheet."""
    texts = set(tables)
    for block, layout in (pair for table in tables.values() for pair in table):
        texts.update(text for row in block.titles for text in row.cells)
        texts.update(c.heading for c in layout.columns if c.curve or c.label.says("other"))
        texts.update(text for column in layout.descriptions for text in column.values)
    return {curve for text in texts if is_heading(text) for curve in label(text).other_curves}


def _runs(table: _Sheet, titles: Titles, footer: list[Row]) -> list[tuple[Layout, list[Row], Titles]]:
    """The rows under each header and titles. A line that says nothing of them does not part them."""
    runs: list[tuple[Layout, list[Row], Titles]] = []
    caveat = spl_caveat(footer)
    for block, layout in table:
        before, titles = titles, titles.after_rows(block.titles, set(block.headers), is_top=not runs)
        if block.headers or titles != before:
            runs.append((layout, [], titles.after(*caveat) if caveat else titles))
        runs[-1][1].extend(block.rows)
    return runs


def _lines(rows: list[Row], layout: Layout, titles: Titles, sheet: str) -> Iterator[tuple[Whose, SeriesRow]]:
    """An empty patient, date or visit is that of the row above, as in a spreadsheet's merged cells."""
    dates, visits, names = layout.having("date"), layout.having("visit"), layout.having("name")
    cautions = {name: _caution(levels) for name, levels in layout.series.items()}
    kinds = [index for index, c in enumerate(layout.descriptions) if c.role in ("conduction", "kind")]
    patient, *aliases = titles.names
    date, visit, described = "", "", dict[tuple[str, ...], RowLabel]()
    is_below_others = rows[0] is not layout.rows[0]
    above = tuple(_DITTO if c.names_curve else "" for c in layout.descriptions if is_below_others)
    for row in rows:
        if own_id := _joined(row, layout.ids):
            whole_id = own_id.removesuffix(".0") if own_id[:-2].isdigit() else own_id  # pandas writes 7.0
            if whole_id != patient:
                patient, date, visit, above = whole_id, "", "", ()
            aliases = [own_id, *(column.text(row) for column in layout.ids), _joined(row, names)]
        own_date, own_visit = _joined(row, dates), _joined(row, visits)
        if own_date not in ("", date) or own_visit not in ("", visit):
            date, visit = own_date, own_visit
        texts = [column.text(row) for column in layout.descriptions]
        for index in kinds if above else ():
            if not texts[index] and (above[index] == _DITTO or label(above[index]).is_curve):
                texts[index] = _DITTO
        above = tuple(texts)
        said = described.get(above) or described.setdefault(above, describe(layout, above))
        sitting = _joined(row, layout.having("sitting"))
        if layout.is_whole:
            sitting = f"{sitting}, row {row.number}".removeprefix(", ")
        known_as = tuple(set(aliases) - {patient, ""}) if patient else (sheet,)
        for series, levels in layout.series.items():
            when = " ".join(filter(None, (sheet, visit or titles.visit, series)))
            source = Whose(
                patient, date or titles.date, when, sitting, known_as, titles.person, cautions[series]
            )
            yield source, SeriesRow(layout, levels, row, titles, said)


def _caution(levels: list[Column]) -> str:
    doubted = next((column for column in levels if column.doubt == "series"), None)
    return f"under headings that are not understood, such as {doubted.name}" if doubted else ""


def _joined(row: Row, columns: list[Column]) -> str:
    return " ".join(filter(None, [column.text(row) for column in columns])) if columns else ""


class _TableTest(Struct, frozen=True, gc=False):
    """Reads one sitting. A survey has 200,000 of these, and a `partial` is five times the size."""

    lines: list[SeriesRow]
    place: str
    file: Collector

    def __call__(self, found: EnteredThresholds) -> None:
        steps: dict[float, str] = {}
        by_layout: dict[Layout, list[SeriesRow]] = defaultdict(list)
        for line in self.lines:
            by_layout[line.layout].append(line)
        for layout, lines in by_layout.items():
            if sentence := self.file.mappings.sentence(layout.headings):
                found.note(sentence)
            rows = [line.row for line in lines]
            found.differing |= dict.fromkeys(_differing(layout, rows))
            with at(self.place, ", "):
                _ask(layout, [line.row for line in lines if layout.doubted and line.has_air()], found)
                for line in lines:
                    line.read(found, steps)
                _check_steps(steps, may_be_grades=len(layout.levels) > 2 and not self.file.mappings.given)
            _say_unread(layout, rows, found)
        levels = [column for column in self.lines[0].levels if column.role == "threshold"]
        if first := next((c for c in levels if c.is_guess and c.label.unknown), None):
            found.note(f"Headings such as {first.name} were read as hearing thresholds.")


def _ask(layout: Layout, rows: list[Row], found: EnteredThresholds) -> None:
    """Raises if a column that is not understood could change these rows' audiogram."""
    unsettled = []
    for column in layout.doubted if rows else ():
        texts = dict.fromkeys(cells.without_time(column.text(row)) for row in rows)
        filled = [text for text in texts if not is_blank(text)]
        if column.doubt in ("whose", "when"):
            if any(found.said.setdefault(column.name, text) != text for text in filled):
                what = "people" if column.doubt == "whose" else "days"
                raise Unsettled(f"rows that differ under {column.name} may be of different {what}")
        elif column.doubt == "curve":
            curves = [t for t in filled if label(t).is_curve or (column.label.is_switch and cells.flag(t))]
            unsettled += [f"{column.name} (which holds {quoted(text)})" for text in curves[:1]]
        # In a long table, what is the same in every row is about no single threshold.
        elif column.doubt == "level" and filled and (layout.is_wide or len(texts) > 1 or not column.heading):
            unsettled.append(f"{column.name} (which holds {quoted(filled[0])})")
    if unsettled:
        problem = f"the thresholds may depend on what is not understood: {listed(unsettled, 6)}"
        raise Unsettled(f"row {rows[0].number}: {problem}")


def _check_steps(steps: dict[float, str], may_be_grades: bool) -> None:
    """`steps` has each level by air, with its place."""
    odd = [level_db_hl for level_db_hl in steps if level_db_hl % _ONE_STEP_DB]
    if odd and len(steps) - len(odd) >= 3 and set(odd) <= set(CODES_IN_RANGE):
        raise FormatError(
            f"{steps[odd[0]]}: {odd[0]:g} looks like a code, since the other levels are in "
            "steps of 5 dB. Write NR for no response, or nothing if not tested"
        )
    is_ratio = any(level_db_hl % 0.5 for level_db_hl in odd)
    if odd and max(map(abs, steps)) < _ONE_STEP_DB and (is_ratio or may_be_grades):
        figures = listed([f"{level_db_hl:g}" for level_db_hl in steps])
        raise FormatError(
            f"{steps[odd[0]]}: {figures} are too small to be hearing levels in dB HL. Is this another test?"
        )


def _differing(layout: Layout, rows: list[Row]) -> Iterator[str]:
    """The unread columns that may part these rows into visits."""
    for column in layout.having("ignore") if len(rows) > 1 else ():
        texts, heading = {text for row in rows if not is_blank(text := column.text(row))}, column.label
        is_result = heading.freq_hz or heading.says("pta", "other", "note")
        # In a long table, a column that differs in every row is about the single threshold.
        if column.heading and not is_result and 1 < len(texts) < len(rows) + layout.is_wide:
            yield column.name


def _say_unread(layout: Layout, rows: list[Row], found: EnteredThresholds) -> None:
    headings = []
    for column in layout.columns:
        if column.heading and column.role in ("other test", "ignore", "remark", "kind"):
            texts = [text for row in rows if not is_blank(text := column.text(row))]
            if texts and column.label.names_uncomfortable:
                found.pass_over(f"the column {column.name}", is_uncomfortable=True)
            elif any(column.role != "kind" or label(text).unknown for text in texts):
                headings.append(column.name)
            if said := column.role == "remark" and next((t for t in texts if label(t).other_curves), ""):
                found.note(f"{column.name} says {quoted(said)}: check that it is not of this test.")
    if headings:
        found.pass_over(f"the {'columns' if len(headings) > 1 else 'column'} {listed(headings)}")
