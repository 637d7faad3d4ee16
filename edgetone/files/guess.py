"""A proposal for what each column means, from its heading and some of its cells.

A column that is not understood is ignored. It carries a `doubt` if it could change the audiogram or say whose
that is, and the reader then asks.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from edgetone.files.cells import AUDIOMETRIC_FREQS_HZ, flag, is_blank, is_level, iso_date, plain
from edgetone.files.columns import CURVE_WORDS, MARKS, Column, Doubt, Role
from edgetone.files.labels import Label, is_heading, label
from edgetone.files.table import Row

MAX_SERIES = 50

_NHANES_CODES = (("666", "NR"), ("888", "not tested"))
_VAGUE_LEVELS = frozenset(("value", "values", "result", "results", "level"))
_VISIT_WORDS = frozenset(("visit", "session", "timepoint", "wave"))
_CONDUCTION_WORDS = frozenset(("conduction", "transducer", "pathway"))
_MARK_ROLES: dict[str, Role] = {
    "masker": "masking noise",
    "masked": "masked",
    "no_response": "no response",
    "response": "heard",
    "status": "status",
}
_LIKE_AN_ID = re.compile(r"((?<!val)id|key|code|(?<!file)name|nr|num|numer|number|numero|pseudonym)$|^id")
_LIKE_A_CODE = re.compile(r"(?=.*\d)(?=.*[a-z])[\w-]{3,}|\d{5,}")


def guessed(headings: Sequence[str], sample: Sequence[Row] = ()) -> list[Column]:
    """`sample` holds some rows from under the header."""
    return _Table(headings, sample).columns()


def is_like_an_id(heading: str) -> bool:
    return bool(_LIKE_AN_ID.search(plain(heading)))


class _Table:
    def __init__(self, headings: Sequence[str], sample: Sequence[Row]) -> None:
        self._headings = headings
        self._sample = [row for row in sample if not _is_total(row.cell(0))]
        self._labels = list(map(label, headings))
        self._freqs_hz = _frequencies(self._labels)
        self._is_wide = any(self._freqs_hz)
        self._roles = [
            _by_heading(found, freq_hz, self._is_wide)
            for found, freq_hz in zip(self._labels, self._freqs_hz, strict=True)
        ]
        self._has = set(self._roles)
        self._keys = self._numbers("patient", "date", "visit", "ear")
        levels = [self._labels[number] for number in self._numbers("threshold")]
        self._ears = {found.ear for found in levels}
        self._has_both_ears = self._ears >= {"right", "left"}
        self._levels_say = {meaning for found in levels for meaning in found.meanings}
        self._says_threshold = any(word[:3] == "thr" for found in levels for word in found.words)
        self._numbered: dict[str, list[bool]] = defaultdict(list)
        for heading, found in zip(headings, self._labels, strict=True):
            self._numbered[_without_figures(heading)].append(found.freq_hz in AUDIOMETRIC_FREQS_HZ)

    def columns(self) -> list[Column]:
        self._roles = [self._by_cells(number, role) for number, role in enumerate(self._roles)]
        self._settle_people()
        may_be_names = self._settle_first_column()
        unsure_dates = self._settle_dates()
        series = _series([self._column(number) for number in self._numbers("threshold")], self._is_wide)
        for number in self._numbers("threshold"):
            self._roles[number] = "threshold" if number in series else "ignore"
        has_patient = bool(self._numbers("patient", "name"))
        columns = []
        for number, role in enumerate(self._roles):
            doubt: Doubt | None = "when" if number in unsure_dates else None
            is_unread = role in ("ignore", "label")
            if is_unread and self._may_qualify(number):
                doubt = "what"
            elif number == 0 and may_be_names:
                doubt = "whose"
            elif is_unread and not has_patient:
                doubt = "whose" if self._may_name(number) else doubt
            columns.append(series.get(number) or self._column(number)._replace(doubt=doubt))
        return columns

    def _numbers(self, *roles: Role) -> list[int]:
        return [number for number, role in enumerate(self._roles) if role in roles]

    def _values(self, number: int) -> set[str]:
        return {text for row in self._sample if not is_blank(text := row.cell(number))}

    def _column(self, number: int) -> Column:
        found, role, heading = self._labels[number], self._roles[number], self._headings[number]
        if role not in ("threshold", "other test", "yes if", *MARKS):
            return Column(number, heading, role)
        curve = found.meanings.intersection(CURVE_WORDS)
        codes = _NHANES_CODES if role == "threshold" and found.says("nhanes") else ()
        return Column(number, heading, role, found.ear, self._freqs_hz[number], curve, codes=codes)

    # The role in the light of the other headings, and of the column's cells

    def _by_cells(self, number: int, role: Role) -> Role:
        found = self._labels[number]
        if number == 0 and not self._is_wide and "frequency" not in self._has:
            is_corner = found.meanings <= {"ear", "level"} and not found.unknown
            return "frequency" if is_corner and self._has_both_ears else role
        match role:
            case "threshold" | "other test" if not (self._is_wide or found.ear):
                return self._beside_frequencies(number, role)
            case "no response" if found.meanings == {"no_response"} and self._is_numbering(number):
                return "ignore" if number or "patient" in self._has or self._counts(number) else "patient"
            case "masking noise" if self._may_be_threshold(number):
                answers = [flag(text) for text in self._values(number)]
                return "masked" if answers and None not in answers else "ignore"
            case "ear" if self._ears == {"right", "left"}:
                return "ignore"  # the affected side
            case "yes if" if "air" in self._levels_say and found.says("air", "bone"):
                return "ignore"
            case "yes if" if number == 0 and self._ears == {None} and "ear" not in self._has:
                return "label"
            case "kind" if found.words == ("type",) and not ("patient" in self._has or self._is_whole):
                return "conduction"
            case "patient" if not (self._is_wide or found.says("patient", "name")):
                return "ignore" if self._counts(number) else role
            case "ignore" if not found.says("aside") and self._labels_rows(number):
                return "label"
        return role

    @property
    def _is_whole(self) -> bool:
        return self._is_wide and self._has_both_ears

    def _counts(self, number: int) -> bool:
        """Whether it numbers the rows of a long table."""
        return not self._is_wide and len(self._values(number)) > max(2, 0.7 * len(self._sample))

    def _beside_frequencies(self, number: int, role: Role) -> Role:
        """In a long table, `aided` may hold levels or say yes or no, and `Result` may say pass or refer."""
        found, values = self._labels[number], self._values(number)
        if found.is_switch:
            is_beside_levels = "level" in self._levels_say and not found.says("level")
            return "yes if" if is_beside_levels and all(flag(text) is not None for text in values) else role
        is_vague = _VAGUE_LEVELS.issuperset(found.words) and self._says_threshold
        is_text = values and not any(map(is_level, values))
        return "ignore" if role == "threshold" and (is_vague or is_text) else role

    def _is_numbering(self, number: int) -> bool:
        """In much of Europe `Nr` is a number, and its 1 is no yes."""
        heading, texts = self._headings[number], [row.cell(number) for row in self._sample]
        if self._labels[number].freq_hz or "resp" in plain(heading):
            return False
        counts = all(map(str.isdigit, texts)) and "0" not in texts
        is_placed = self._is_wide or number == 0 or "Nr" in heading
        return is_placed and counts and not all(label(text).is_sure for text in texts)

    def _may_be_threshold(self, number: int) -> bool:
        """`AC 500 (Mask)` may hold the masked threshold or the noise."""
        found = self._labels[number]
        return "mask" in found.words and not found.says("level") and bool(found.freq_hz or found.ear)

    def _labels_rows(self, number: int) -> bool:
        """`AC` beside `BC` can only be about the test. So can `aided`, where one ear has rows without it."""
        if not self._headings[number] or (number == 0 and None in self._ears and "ear" not in self._has):
            return True
        values = self._values(number)
        if not all(map(is_heading, values)) or not any(label(text).other_curves for text in values):
            return False
        is_conduction = all(any(label(text).says(way) for text in values) for way in ("air", "bone"))
        pairs = {(tuple(map(row.cell, self._keys)), row.cell(number)) for row in self._sample}
        return is_conduction or len(pairs) > len(dict(pairs))

    def _settle_people(self) -> None:
        """A patient's ID comes before a bare `id`, which may count rows, and either before an unknown one."""
        labels = {number: self._labels[number] for number in self._numbers("patient")}
        known = [number for number, found in labels.items() if found.says("patient") or not found.unknown]
        names = [number for number in known if labels[number].says("name")]
        ids = [number for number in known if number not in names]
        ids = [number for number in ids if labels[number].says("patient")] or ids
        for number in labels:
            self._roles[number] = "patient" if number in ids else "name" if number in names else "ignore"
        if labels and not known:
            self._roles[min(labels)] = "patient"

    def _settle_first_column(self) -> bool:
        """Under a heading in another language, words may be names. Two people are not one audiogram."""
        first, texts = self._labels[0], self._values(0)
        if "patient" in self._has or self._roles[0] not in ("ignore", "label") or first.meanings:
            return False
        if not (first.unknown and texts and all(label(t).unknown and not is_level(t) for t in texts)):
            return False
        are_ids = any(map(str.isdigit, "".join(texts)))
        self._roles[0] = "patient" if are_ids else "visit"
        return not are_ids

    def _settle_dates(self) -> list[int]:
        """Gives those that may be of something else. They still tell a test from its retest."""
        dates = self._numbers("date")
        known = [number for number in dates if not self._labels[number].unknown][:1]
        for number in dates:
            self._roles[number] = "date" if number in known else "ignore" if known else "sitting"
        if known:
            return []
        unread = [number for number in self._numbers("ignore") if not self._labels[number].says("aside")]
        return dates + [n for n in unread if any(map(_is_date, sorted(self._values(n))[:3]))]

    # Whether a column that is not understood could matter

    def _may_qualify(self, number: int) -> bool:
        """Whether it may hold thresholds, or say something of one."""
        found, heading = self._labels[number], self._headings[number]
        if found.says("aside", "aided", "other", "summary", "pta", "bone", "date", "note", "patient", "id"):
            return False
        if found.is_sure and (found.unknown or found.says("masker")):
            # `q250` stands among other numbers, and `income_2000` is a year's.
            family = self._numbered[_without_figures(heading)]
            return all(family) and bool(found.ear or len(family) > 1 or "2000" not in heading)
        values = self._values(number)
        if self._is_wide:
            about_level = found.says("no_response", "response", "masker")
            return bool(found.ear) and about_level and any(label(text).is_sure for text in values)
        is_marked = any(label(text).says("no_response") or plain(text) == "so" for text in values)
        return bool(is_marked or (found.ear and (found.unknown or found.says("masker"))))

    def _may_name(self, number: int) -> bool:
        found, values = self._labels[number], self._values(number)
        if found.ear or found.says("aside", "aided", "other", "summary", "pta", "note", "level", "kind"):
            return False
        if self._counts(number) or not (found.unknown or found.says("id") or not self._headings[number]):
            return False
        if all(text.isalpha() and flag(text) is not None for text in values) or all(map(_is_known, values)):
            return False
        counts = "".join(row.cell(number) for row in self._sample) in (
            "".join(map(str, range(first, first + len(self._sample)))) for first in (0, 1)
        )
        is_first = found.unknown and not any(self._headings[:number]) and all(map(str.isdigit, values))
        is_coded = all(_LIKE_A_CODE.fullmatch(plain(text)) and not _is_date(text) for text in values)
        return (is_first and not counts) or is_coded or is_like_an_id(self._headings[number])


def _is_total(text: str) -> bool:
    return label(text).meanings == {"summary"} and not label(text).unknown


def _is_known(text: str) -> bool:
    return is_heading(text) and not label(text).freq_hz


def _is_date(text: str) -> bool:
    return bool(re.match(r"\d{1,4}[-./]\d{1,2}[-./]\d{2,4}", text) or (text[:2] == "20" and iso_date(text)))


def _without_figures(heading: str) -> str:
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


# The role by the heading alone


def _by_heading(found: Label, freq_hz: int | None, is_wide: bool) -> Role:
    is_mark = found.says("masker", "no_response", "response", "status")
    figures: Role = "other test" if found.says("aided", "other", "summary") else "threshold"
    if found.says("aside") and not found.says("level"):
        return "ignore"
    if found.says("note"):
        return "ignore" if found.unknown else "remark"
    if freq_hz and is_mark and figures == "threshold":
        return "ignore" if found.series else _mark(found)
    if freq_hz:
        return figures
    if not found.ear and figures == "threshold" and (role := _of_whom(found)):
        return role
    if found.unknown or found.freq_hz or found.says("pta"):
        return figures if found.says("level") and not (is_wide or is_mark or found.freq_hz) else "ignore"
    if is_mark:
        is_masker_setting = found.says("freq", "ear", "kind") and not found.ear
        is_about_person = is_wide and found.says("status", "response")
        return "ignore" if is_masker_setting or is_about_person else _mark(found)
    return _of_the_test(found, figures, is_wide)


def _mark(found: Label) -> Role:
    return next(role for meaning, role in _MARK_ROLES.items() if found.says(meaning))


def _of_whom(found: Label) -> Role | None:
    if found.says("date"):
        return "date"
    if found.says("visit", "sitting") and not found.says("level", "pta"):
        if not found.unknown:
            return "sitting" if found.says("sitting") else "visit"
        return "visit" if _VISIT_WORDS.intersection(found.words) else "ignore"
    if not (found.says("id") or (found.says("patient", "name") and not found.unknown)):
        return None
    is_theirs = not found.says("status", "kind", "ear", "earphone", "level", "freq", "masker")
    if is_theirs and (not found.unknown or {"id", "identifier"}.intersection(found.words)):
        return "patient"
    return None if found.says("kind", "ear") and not found.says("patient") else "ignore"


def _of_the_test(found: Label, figures: Role, is_wide: bool) -> Role:
    is_other = figures == "other test"
    if found.says("masked") and not (found.ear or found.says("level", "air", "bone")):
        return "ignore" if found.words == ("m",) else "masked"
    if not is_wide and found.says("freq") and not is_other:
        return "frequency"
    if not is_wide and (is_other or found.ear or found.says("level", "air", "bone", "unaided")):
        return figures
    if found.ear or found.says("ear"):
        return "ignore" if found.ear or is_other else "ear"
    if found.is_switch:
        return "yes if"
    if is_other or not (
        found.says("kind", "earphone", "method") or found.words in (("test",), ("measurement",))
    ):
        return "ignore"
    return "conduction" if _CONDUCTION_WORDS.intersection(found.words) else "kind"


def _series(levels: list[Column], is_wide: bool) -> dict[int, Column]:
    """The thresholds that are used, by number.

    Plain headings win. Failing those, each prefix is a series, in doubt if it could be any test.
    """
    by_name: dict[str, list[Column]] = defaultdict(list)
    for column in levels:
        by_name[label(column.heading).series].append(column)
    air = {name: [c for c in columns if not c.says("bone")] for name, columns in by_name.items()}
    names = [name for name in air if len({column.freq_hz for column in air[name]}) > is_wide][:MAX_SERIES]
    sure: list[Column] = []
    unsure: list[Column] = []
    for name in () if air.get("") else names:
        columns = by_name[name] + by_name[""] if len(names) == 1 else by_name[name]
        is_air = air[name][0].says("air") or all(w.isdigit() or not label(w).unknown for w in name.split())
        is_air |= len(names) == 1 and len(columns) > len(air[name])  # It stands beside bone conduction.
        named = [column._replace(series=name if len(names) > 1 else "") for column in columns]
        if is_air:
            sure += named
        else:
            unsure += [column._replace(doubt="what") for column in named]
    return {column.number: column for column in sure or unsure or by_name[""]}
