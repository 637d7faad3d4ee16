"""A proposal for what each column means, from its heading and its cells.

A column that is not understood is ignored. It carries a `doubt` if it could change the audiogram or say whose
that is, and the reader then asks. Only such a column is ever asked about, so every question has a `?`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from edgetone.files.cells import AUDIOMETRIC_FREQS_HZ, flag, is_level, iso_date, plain
from edgetone.files.columns import CURVE_WORDS, LEVELS, MARKS, Column, Doubt, Role
from edgetone.files.labels import Label, is_heading, label
from edgetone.files.layout import Layout
from edgetone.files.table import Row

MAX_SERIES = 50

_MOST_TEXTS = 200
_NHANES_CODES = (("666", "NR"), ("888", "not tested"))
_VAGUE_LEVELS = frozenset(("value", "values", "result", "results", "level"))
_NO_THRESHOLD = ("aside", "aided", "other", "summary", "pta", "note")
_LIKE_A_CODE = re.compile(r"(?=.*\d)(?=.*[a-z/-])[\w/-]{3,}|\d{5,}")
_LOST_HEADING = re.compile(r"|#[A-Z/0]+[!?]|\d[\dOo.,]+ ?(Hz)?")


def guessed(headings: Sequence[str], rows: Sequence[Row]) -> list[Column]:
    """`rows` are those under the header. Without them, the headings alone decide."""
    freqs_hz = _frequencies(list(map(label, headings)))
    is_wide, columns = any(freqs_hz), []
    for number, (heading, freq_hz) in enumerate(zip(headings, freqs_hz, strict=True)):
        found, texts = label(heading), dict.fromkeys(row.cell(number) for row in rows)
        role, curve = _by_heading(found, freq_hz, is_wide), found.meanings.intersection(CURVE_WORDS)
        column = Column(number, heading, role, texts=tuple(islice(filter(None, texts), _MOST_TEXTS)))
        if found.is_uncomfortable:
            curve = curve - {"other"} | {"uncomfortable"}
        if role in (*LEVELS, "other test", "yes if", *MARKS):
            codes = _NHANES_CODES if found.says("nhanes") else ()
            column = column._replace(ear=found.ear, freq_hz=freq_hz, curve=curve, codes=codes)
        columns.append(column)
    for step in (_by_cells, _people, _series):
        for column in list(step(Layout(columns, rows))):
            columns[column.number] = column
    table, families = Layout(columns, rows), defaultdict(list)
    for column in columns:
        families[_stem(column.heading)].append(column.label.freq_hz)
    return [c._replace(doubt=c.doubt or _doubt(c, table, families[_stem(c.heading)])) for c in columns]


def _by_cells(table: Layout) -> Iterator[Column]:
    """The columns whose role changes in the light of the other headings, or of their cells."""
    level_words = {word[:3] for c in table.levels if c.label.says("level") for word in c.label.words}
    has_both_ears = table.ears >= {"right", "left"}
    for column in table.columns:
        found, values, is_first = column.label, column.values, column.number == 0
        is_bare = not (table.is_wide or found.ear)
        is_corner = is_first and found.meanings <= {"ear", "level"} and not found.unknown
        if is_corner and has_both_ears and not table.is_wide and not table.having("frequency"):
            yield column.taken_for("frequency")
        elif column.role == "threshold" and found.says("masked") and values and None not in map(flag, values):
            yield column._replace(role="masked")
        elif column.role == "uncomfortable" and values and None not in map(flag, values):
            yield column.taken_for("ignore")
        # In a long table, `aided` may hold levels or say yes or no, and `Result` may say pass or refer.
        elif is_bare and found.is_switch and column.role in ("threshold", "other test"):
            if level_words and not found.says("level") and None not in map(flag, values):
                yield column._replace(role="yes if")
        elif is_bare and column.role == "threshold":
            is_vague = _VAGUE_LEVELS.issuperset(found.words) and "thr" in level_words
            if is_vague or (values and not any(map(is_level, values))):
                yield column.taken_for("ignore")
        elif found.meanings == {"no_response"} and not found.freq_hz and all(map(str.isdigit, values)):
            # In much of Europe `Nr` is a number, and its 1 is no yes.
            is_placed = table.is_wide or is_first or "Nr" in column.heading
            if is_placed and "0" not in values and "resp" not in plain(column.heading):
                yield column.taken_for("ignore")
        elif column.role == "ear" and table.ears == {"right", "left"}:
            yield column.taken_for("ignore")  # the affected side
        elif (
            column.role == "patient" and not found.says("patient", "name") and _numbers_points(column, table)
        ):
            yield column.taken_for("ignore")
        elif found.words == ("type",) and not (table.having("patient") or has_both_ears):
            yield column.taken_for("conduction")
        elif column.role in ("yes if", "ignore") and not found.says("aside"):
            gives_ear = is_first and None in table.ears and not table.having("ear")
            if gives_ear or (column.role == "ignore" and (not column.heading or _are_curves(values))):
                yield column.taken_for("label")


def _people(table: Layout) -> Iterator[Column]:
    """A patient's ID comes before a bare `id`, which may count rows, and either before an unknown one."""
    known = [column for column in table.people if column.label.says("patient") or not column.label.unknown]
    names = [column for column in known if column.label.says("name")]
    ids = [column for column in known if not column.label.says("name")]
    ids = [column for column in ids if column.label.says("patient")] or (ids if known else table.people[:1])
    yield from (column.taken_for("ignore") for column in table.people + table.having("date")[1:])
    yield from (*ids, *(column.taken_for("name") for column in names))
    first = table.columns[0]
    if not (table.people or first.label.meanings or _numbers_points(first, table)) and first.label.unknown:
        yield first.taken_for("patient") if first.values and all(map(_is_code, first.values)) else first


def _series(table: Layout) -> Iterator[Column]:
    """Plain headings win. Failing those, each prefix is a series, in doubt if it could be any test."""
    series: dict[str, list[Column]] = defaultdict(list)
    for column in table.levels:
        series[column.label.series].append(column)
        yield column.taken_for("ignore")
    air = {name: [c for c in columns if not c.says("bone")] for name, columns in series.items()}
    names = [name for name in air if len({c.freq_hz for c in air[name]}) > table.is_wide][:MAX_SERIES]
    prefixed: list[Column] = []
    for name in () if air.get("") else names:
        columns = series[name] + series[""] if len(names) == 1 else series[name]
        is_known = all(word.isdigit() or not label(word).unknown for word in name.split())
        is_beside_bone = len(names) == 1 and len(columns) > len(air[name])
        is_air = is_known or is_beside_bone or air[name][0].says("air")
        # Where nothing else gives the ear, an unknown prefix probably does, and names no series.
        is_named = len(names) > 1 and (is_air or table.having("ear") or None not in table.ears)
        doubt: Doubt | None = None if is_air else "series"
        prefixed += [column._replace(series=name if is_named else "", doubt=doubt) for column in columns]
    levels = [column for column in prefixed if not column.doubt] or prefixed or series[""]
    yield from levels
    # A word that is not understood may be another unit or sound, unless the thresholds have it too.
    named = {column.label.series: column.series for column in levels}
    for column in table.uncomfortable:
        if column.label.series in named:
            yield column._replace(series=named[column.label.series])
        elif column.label.unknown:
            yield column._replace(role="other test")


def _doubt(column: Column, table: Layout, family: list[int | None]) -> Doubt | None:
    """`family` has the frequency, if any, of each heading that differs from its own only in figures."""
    found, values = column.label, column.values
    # An examiner's initials may be BC, and someone who owns hearing aids is aided.
    may_be_test = column.role in ("ignore", "visit", "sitting") and not found.says("aside", "aided", "other")
    # A yes under `UCL` may say that the row holds such levels, or only that they were measured.
    is_switch = column.role == "ignore" and found.is_uncomfortable and found.is_switch and not found.freq_hz
    if (may_be_test and column.names_curve) or (is_switch and any(map(flag, values))):
        return "curve"
    if column.role not in ("ignore", "label") or (found.says("aside") and not found.is_trait):
        return None
    may_be_date = found.says("date") or any(map(_is_date, values[:3]))
    if may_be_date and not (table.having("date") or found.is_trait):
        return "when"
    if _may_qualify(column, table, family):
        return "level"
    if not any(each.is_id for each in table.people) and _may_name(column, table):
        return "whose"
    has_header = table.levels and (table.is_wide or table.having("frequency"))
    return "header" if not has_header and re.search(r"\d", "".join(values)) else None


def _may_qualify(column: Column, table: Layout, family: list[int | None]) -> bool:
    """Whether it may hold thresholds, or say something of one."""
    found, values, levels = column.label, column.values, table.levels
    if found.says(*_NO_THRESHOLD, "bone", "date", "patient", "id"):
        return False
    if _LOST_HEADING.fullmatch(column.heading) and levels and any(map(is_level, values)):
        return max(levels[0].number - 1, 1) <= column.number <= levels[-1].number + 1
    if found.is_sure and (found.unknown or found.says("masker")):
        # `q250` stands among other numbers, and `income_2000` is a year's.
        is_year = family == [2000] and not found.ear
        return AUDIOMETRIC_FREQS_HZ.issuperset(family) and not is_year
    if table.is_wide:
        about_level = found.says("no_response", "response", "masker")
        has_freqs = any(label(text).is_sure for text in values)
        return about_level and has_freqs and bool(found.ear or not found.unknown)
    is_marked = any(label(text).says("no_response") or plain(text) == "so" for text in values)
    return bool(is_marked or (found.ear and (found.unknown or found.says("masker"))))


def _may_name(column: Column, table: Layout) -> bool:
    """Whether it may hold the patient's ID, or tell apart two people of one name."""
    found, values = column.label, column.values
    if found.is_trait:
        return _differs_within_names(column, table)
    if found.ear or found.says(*_NO_THRESHOLD, "level", "kind") or _numbers_points(column, table):
        return False
    if all(text.isalpha() and (flag(text) is not None or is_heading(text)) for text in values):
        return False
    if column.is_like_an_id or all(map(_is_code, values)):
        return True
    start = int(values[0] == "1")
    if not found.unknown or all(column.text(row) == str(n) for n, row in enumerate(table.rows, start)):
        return False  # It counts the rows.
    is_first = not any(each.heading for each in table.columns[: column.number])
    return _differs_within_names(column, table) if table.people else is_first


def _differs_within_names(column: Column, table: Layout) -> bool:
    pairs = {
        (tuple(c.text(row) for c in table.people), column.text(row)) for row in table.rows if column.text(row)
    }
    return len(pairs) > len(dict(pairs))


def _numbers_points(column: Column, table: Layout) -> bool:
    """Whether it differs in nearly every row of a long table, and so is about no person."""
    return not table.is_wide and len(set(map(column.text, table.rows))) > max(2, 0.7 * len(table.rows))


def _are_curves(values: list[str]) -> bool:
    """`AC` beside `BC`, or `unaided` beside `aided`, can only be about the test."""
    says = {meaning for text in values for meaning in label(text).meanings}
    return (says >= {"air", "bone"} or says >= {"unaided", "aided"}) and all(map(is_heading, values))


def _is_code(text: str) -> bool:
    return bool(_LIKE_A_CODE.fullmatch(plain(text))) and not (_is_date(text) or is_heading(text))


def _is_date(text: str) -> bool:
    return bool(re.match(r"\d{1,4}[-./]\d{1,2}[-./]\d{2,4}", text) or (text[:2] == "20" and iso_date(text)))


def _stem(heading: str) -> str:
    return re.sub(r"\d[\d.,]*k?", "", plain(heading))


def _frequencies(labels: list[Label]) -> list[int | None]:
    """`R2` is 2 kHz beside `R500` and `R1`, but not beside `R1000`. `T2` and `visit 2` are no frequencies."""
    labels = [Label() if found.says("patient", "id", "name", "date", "note") else found for found in labels]
    usual = sum(found.freq_hz in AUDIOMETRIC_FREQS_HZ and not found.series for found in labels)
    if usual < 2 and any(found.says("freq") and not (found.freq_hz or found.unknown) for found in labels):
        # `Frequency (Hz)` also stands in the corner of wide tables, but then several frequencies follow.
        return [None] * len(labels)
    sure = {(found.words, found.freq_hz) for found in labels if found.is_sure}
    worded = {words for words, _ in sure}
    spelled_out = {words for words, freq_hz in sure if freq_hz in (1000, 2000, 4000)}
    freqs_hz = []
    for found, following in zip_longest(labels, labels[1:], fillvalue=Label()):
        is_like_others = found.words in worded or not (sure or found.series)
        is_unlike = found.words in spelled_out and not (found.freq_hz or 0) % 1000
        is_bare = is_like_others and not is_unlike and not found.says("pta")
        # `5k` before `1k`, and `15k` before `2k`, have lost a decimal point.
        is_slip = (found.freq_hz, following.freq_hz) in ((5000, 1000), (15_000, 2000))
        freqs_hz.append(found.freq_hz if (found.is_sure or is_bare) and not is_slip else None)
    return freqs_hz


def _by_heading(found: Label, freq_hz: int | None, is_wide: bool) -> Role:
    is_other = found.says("aided", "other", "summary")
    figures: Role = "uncomfortable" if found.is_uncomfortable else "other test" if is_other else "threshold"
    mark = next((role for role, meaning in MARKS.items() if found.says(meaning)), None)
    is_mark = found.says("masker", "no_response", "response", "status")
    if found.says("aside") and not found.says("level"):
        return "ignore"
    if found.says("note"):
        return "ignore" if found.unknown else "remark"
    if "mask" in found.words and (freq_hz or found.ear) and not (is_other or found.says("level")):
        return "ignore"  # `AC 500 (Mask)` may hold the masked threshold or the noise.
    if freq_hz and mark and is_mark and figures != "other test":
        return "ignore" if found.series else mark
    if freq_hz:
        return figures
    if not (found.ear or is_other) and (role := _of_whom(found)):
        return role
    if found.unknown or found.freq_hz or found.says("pta"):
        return figures if found.says("level") and not (is_wide or is_mark or found.freq_hz) else "ignore"
    if mark and is_mark:
        is_masker_setting = found.says("freq", "ear", "kind") and not found.ear
        return "ignore" if is_masker_setting or (is_wide and found.says("status", "response")) else mark
    if mark and not (found.ear or found.says("level", "air", "bone")):
        return "ignore" if found.words == ("m",) else mark
    if not is_wide and (is_other or found.ear or found.says("freq", "level", "air", "bone", "unaided")):
        return "frequency" if found.says("freq") and not is_other else figures
    if found.ear or found.says("ear"):
        return "ignore" if found.ear or is_other else "ear"
    if found.is_switch and not found.is_uncomfortable:
        return "yes if"
    is_kind = found.says("kind", "earphone", "method") or found.words in (("test",), ("measurement",))
    if is_other or not is_kind:
        return "ignore"
    return "conduction" if {"conduction", "transducer", "pathway"}.intersection(found.words) else "kind"


def _of_whom(found: Label) -> Role | None:
    if found.says("date"):
        return "ignore" if found.unknown else "date"
    if found.says("visit", "sitting") and not found.says("level", "pta"):
        if not found.unknown:
            return "sitting" if found.says("sitting") else "visit"
        return "visit" if {"visit", "session", "timepoint", "wave"}.intersection(found.words) else "ignore"
    if not (found.says("id") or (found.says("patient", "name") and not found.unknown)):
        return None
    is_theirs = not found.says("status", "kind", "ear", "earphone", "level", "freq", "masker")
    if is_theirs and (not found.unknown or {"id", "identifier"}.intersection(found.words)):
        return "patient"
    return None if found.says("kind", "ear") and not found.says("patient") else "ignore"
