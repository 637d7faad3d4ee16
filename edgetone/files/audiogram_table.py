"""Audiograms from a table: wide, long or transposed, in one block or several.

Rows are gathered by whose they are, and judged only when their entry is read.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from edgetone.files import cells
from edgetone.files.blocks import Blocks, Titles
from edgetone.files.cells import is_blank
from edgetone.files.columns import Column
from edgetone.files.entries import Collector, Thresholds, Whose
from edgetone.files.labels import is_heading, label
from edgetone.files.layout import Layout
from edgetone.files.table import Row
from edgetone.files.table_row import RowLabel, SeriesRow, describe, is_open
from edgetone.files.text import FormatError, Unsettled, listed, quoted

CODES_IN_RANGE = (99, -9, -1)
"""Some programs write these for no response or not tested. Among steps of 5 dB they are no thresholds."""
NEEDS_HEADER = "A table needs a header such as 'ear,250,500,1000' or 'ear,frequency,level'"

_SAMPLE_ROWS = 100
_ONE_STEP_DB = 5


def read_table(rows: Iterable[Row], collector: Collector) -> bool:
    """Whether the rows have an audiogram's header."""
    blocks = Blocks(rows, Titles(), collector.mappings)
    _collect(blocks, collector, "", "")
    if not blocks.rows:
        _propose_header(blocks.headless, collector)
    return bool(blocks.rows)


def read_workbook(sheets: dict[str, list[Row]], collector: Collector) -> None:
    """A sheet called `Left` or `Bone` is a part of an audiogram. Under other names, each has its own."""
    tables, apart = {}, []
    for name, rows in sheets.items():
        titles = Titles().after(name, f"the sheet {quoted(name)}") if is_heading(name) else Titles()
        if (blocks := Blocks(rows, titles, collector.mappings)).rows:
            tables[name] = blocks
            if titles == Titles() and not label(name).says("air", "unaided"):
                apart.append(name)
        elif rows:
            collector.passed_over.append(f"the sheet {quoted(name)}")
    if not tables:
        _propose_header(max(sheets.values(), key=len, default=[])[:_SAMPLE_ROWS], collector)
        kind = Unsettled if collector.layouts else FormatError
        raise kind(f"no sheet of the workbook holds an audiogram. {NEEDS_HEADER}")
    for name, blocks in tables.items():
        place = f"sheet {quoted(name)}, " if len(sheets) > 1 else ""
        _collect(blocks, collector, place, name if name in apart and len(apart) > 1 else "")


def _propose_header(rows: list[Row], collector: Collector) -> None:
    """Where no heading is understood, the first row that is nearly full is offered for a mapping."""
    widths = [sum(map(bool, row.cells)) for row in rows]
    if max(widths, default=0) > 1:
        at = next(at for at, width in enumerate(widths) if width > 0.7 * max(widths))
        collector.layouts.append(Layout(rows[at].cells, None, rows[at + 1 :]))


def _collect(blocks: Blocks, collector: Collector, place: str, sheet: str) -> None:
    groups: dict[Whose, list[SeriesRow]] = {}
    for headings, rows in blocks.rows.items():
        sample = [row for row, _ in rows[:_SAMPLE_ROWS]]
        collector.layouts.append(
            layout := Layout(headings, collector.mappings.for_headings(headings), sample)
        )
        if len(rows) * len(layout.series) > cells.MAX_ROWS:
            raise FormatError(f"the table holds more than {cells.MAX_ROWS:,} audiograms")
        for source, line in _lines(blocks, layout, rows):
            if sheet:
                visit, aliases = (
                    f"{sheet} {source.visit}".strip(),
                    source.aliases if source.patient else (sheet,),
                )
                source = replace(source, visit=visit, aliases=aliases)
            groups.setdefault(source, []).append(line)
    for source in list(groups):
        for name, part in _apart(groups.pop(source)).items():
            named = replace(source, sitting=f"{source.sitting} {name}".strip()) if name else source
            collector.add(named, _TableTest(tuple(part), place, collector), any(map(SeriesRow.has_air, part)))


def _apart(lines: list[SeriesRow]) -> dict[str, list[SeriesRow]]:
    """Where a curve comes twice, the column that parts the rows into the fewest tests names those tests."""
    if len(lines) == 1:
        return {"": lines}
    curves = [id(line) if line.said.column else (line.said.label, id(line.titles)) for line in lines]
    if len(set(curves)) == len(lines) or any(line.layout is not lines[0].layout for line in lines):
        return {"": lines}
    choices = []
    for column in lines[0].layout.having("conduction", "kind", "ignore"):
        texts = [column.text(line.row) for line in lines]
        if len(set(zip(curves, texts, strict=True))) == len(lines):
            choices.append((len(set(texts)), column))
    if not choices:
        return {"": lines}
    column, parts = min(choices)[1], dict[str, list[SeriesRow]]()
    for line in lines:
        parts.setdefault(f"{column.heading} {column.text(line.row)}".strip(), []).append(line)
    return parts


def _lines(
    blocks: Blocks, layout: Layout, rows: list[tuple[Row, Titles]]
) -> Iterator[tuple[Whose, SeriesRow]]:
    """An empty patient, date or visit is that of the row above, as in a spreadsheet's merged cells."""
    dates, visits, names = layout.having("date"), layout.having("visit"), layout.having("name")
    cautions = {name: _caution(levels) for name, levels in layout.series.items()}
    above, under, described = Whose(), None, dict[tuple[str, ...], RowLabel]()
    for row, titles in rows:
        if _is_summary(row, layout):
            continue
        patient, date, visit = _joined(row, layout.ids), _joined(row, dates), _joined(row, visits)
        aliases = [column.text(row) for column in layout.ids] if len(layout.ids) > 1 else []
        if patient.endswith(".0") and patient[:-2].isdigit():  # As pandas writes a whole number.
            patient, aliases = patient[:-2], [patient]
        if titles is not under or patient not in ("", above.patient):
            titled = ("",) if patient else titles.names
            above, under = Whose(titled[0], titles.date, titles.visit, "", titled[1:]), titles
        if date in ("", above.date) and visit in ("", above.visit):
            date, visit = above.date, above.visit
        if names:
            aliases.append(_joined(row, names))
        above = Whose(
            patient or above.patient,
            date or titles.date,
            visit or titles.visit,
            "",
            tuple(aliases) or above.aliases,
        )
        texts = tuple([column.text(row) for column in layout.descriptions])
        said = described.get(texts) or described.setdefault(texts, describe(layout, texts))
        sitting = _joined(row, layout.having("sitting"))
        if layout.is_whole:
            sitting = f"{sitting}, row {row.number}" if sitting else f"row {row.number}"
        for series, levels in layout.series.items():
            visit = f"{above.visit} {series}".strip()
            source = Whose(above.patient, above.date, visit, sitting, above.aliases, "", cautions[series])
            yield source, SeriesRow(blocks, layout, levels, row, titles, said)


def _caution(levels: list[Column]) -> str:
    doubted = next((column for column in levels if column.doubt), None)
    return f"under headings that are not understood, such as {doubted.name}" if doubted else ""


def _joined(row: Row, columns: list[Column]) -> str:
    if len(columns) < 2:
        return columns[0].text(row) if columns else ""
    return " ".join(filter(None, [column.text(row) for column in columns]))


def _is_summary(row: Row, layout: Layout) -> bool:
    text = next(filter(None, row.cells))
    if not text.replace(" ", "").isalpha() or label(text).unknown or not label(text).says("summary", "pta"):
        return False
    # "Sum" may be someone's name, and "PTA" the name of the test.
    return not any(label(column.text(row)).ear for column in layout.having("ear"))


def _with_doubts(lines: tuple[SeriesRow, ...]) -> Iterator[SeriesRow]:
    """Where other rows of the entry say `BC` or `UCL`, a kind that is not understood may be any test.

    An empty one under `BC` may repeat it, or mean the usual kind.
    """
    kinds = [(line, c, c.text(line.row)) for line in lines for c in line.layout.having("conduction", "kind")]
    mixed = {column for _, column, text in kinds if label(text).other_curves}
    above, doubts = dict[Column, str](), {}
    for line, column, text in kinds:
        above[column] = text or above.get(column, "")
        is_unclear = is_open(text) if text else label(above[column]).other_curves
        if is_unclear and column in mixed and not line.layout.says_air:
            doubts[id(line)] = RowLabel(line.said.label, column, True)
    for line in lines:
        yield replace(line, said=doubts[id(line)]) if id(line) in doubts and not line.said.column else line


class _TableTest(Struct, frozen=True, gc=False):
    """Reads one sitting. A survey has 200,000 of these, and a `partial` is five times the size."""

    lines: tuple[SeriesRow, ...]
    place: str
    file: Collector

    def __call__(self, found: Thresholds) -> None:
        lines, steps = self.lines, dict[float, str]()
        marks = lines[0].layout.having("status", "heard")
        steady = tuple(m for m in marks if len({m.text(line.row) for line in lines}) == 1 < len(lines))
        try:
            _ask(lines, found)
            for line in _with_doubts(lines):
                replace(line, steady=steady).read(found, steps)
        except Unsettled as error:
            raise Unsettled(f"{self.place}{error.problem}") from None
        except FormatError as error:
            raise FormatError(f"{self.place}{error}") from None
        if steps and (footer := lines[0].blocks.spl_footer):
            raise FormatError(f"{footer} may mean that the levels above it are not in dB HL")
        if problem := _implausible(steps, lines[0].layout):
            raise FormatError(f"{self.place}{problem}")
        for layout in dict.fromkeys(line.layout for line in lines):
            _say_unread(layout, [line.row for line in lines if line.layout is layout][:_SAMPLE_ROWS], found)
            if layout.mapping:
                found.note(self.file.mappings.sentence(layout.headings))
        if first := next((c for c in lines[0].levels if c.is_guess and label(c.heading).unknown), None):
            found.note(f"Headings such as {first.name} were read as hearing thresholds.")


def _ask(lines: tuple[SeriesRow, ...], found: Thresholds) -> None:
    """Raises if a column that is not understood could change this entry."""
    for layout in (each for each in dict.fromkeys(line.layout for line in lines) if each.doubted):
        rows = [line.row for line in lines if line.layout is layout and line.has_air()]
        unsettled = []
        for column in layout.doubted:
            texts = {cells.without_time(column.text(row)): None for row in rows}
            filled = [text for text in texts if not is_blank(text)]
            # In a long table, what is the same in every row is about no single threshold, and what differs
            # in every row is about no person.
            is_same, is_distinct = len(texts) == 1, len(texts) == len(rows) > 1
            if column.doubt == "what" and filled and (layout.is_wide or not is_same):
                unsettled.append(f"{column.name} (which holds {quoted(filled[0])})")
            elif column.doubt != "what" and (layout.is_wide or not is_distinct):
                _agree(column, filled, found)
        if unsettled:
            raise Unsettled(f"the thresholds may depend on what is not understood: {listed(unsettled, 6)}")


def _agree(column: Column, texts: list[str], found: Thresholds) -> None:
    if any(found.said.setdefault(column.name, text) != text for text in texts):
        what = "people" if column.doubt == "whose" else "days"
        raise Unsettled(f"rows that differ under {column.name} may be of different {what}")


def _implausible(steps: dict[float, str], layout: Layout) -> str:
    """`steps` has each level by air, with its place."""
    odd = [level_db_hl for level_db_hl in steps if level_db_hl % _ONE_STEP_DB]
    if odd and len(steps) - len(odd) >= 3 and set(odd) <= set(CODES_IN_RANGE):
        return (
            f"{steps[odd[0]]}: {odd[0]:g} looks like a code, since the other levels are in "
            "steps of 5 dB. Write NR for no response, or nothing if not tested"
        )
    is_ratio, is_grade = any(level % 0.5 for level in odd), len(layout.levels) > 2 and not layout.mapping
    if odd and max(map(abs, steps)) < _ONE_STEP_DB and (is_ratio or is_grade):
        figures = listed([f"{level:g}" for level in steps])
        return (
            f"{steps[odd[0]]}: {figures} are too small to be hearing levels in dB HL. Is this another test?"
        )
    return ""


def _say_unread(layout: Layout, rows: list[Row], found: Thresholds) -> None:
    headings, differing = [], []
    for column in layout.having("other test", "ignore", "remark", "conduction", "kind"):
        texts = {text: None for row in rows if not is_blank(text := column.text(row))}
        is_kind, heading = column.role in ("conduction", "kind"), label(column.heading)
        if not (texts and column.heading) or (is_kind and not all(map(is_open, texts))):
            continue
        headings.append(column.name)
        said = [t for t in texts if label(t).other_curves and (heading.says("note") or label(t).is_switch)]
        if said and not heading.says("aside"):
            found.note(f"{column.name} says {quoted(said[0])}: check that it is not of this test.")
        # In a long table, a column that differs in every row is about the single threshold.
        is_result = column.role == "other test" or heading.freq_hz or heading.says("pta", "other", "note")
        if not is_result and 1 < len(texts) < len(rows) + layout.is_wide:
            differing.append(column.name)
    if differing:
        found.note(f"Rows that differ under {listed(differing)} were merged into one audiogram.")
    if headings:
        found.pass_over(f"the {'columns' if len(headings) > 1 else 'column'} {listed(headings)}")
