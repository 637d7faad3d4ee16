"""A mapping: what each column of a table means, and its codes, as a person has confirmed them."""

import hashlib
import json
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from edgetone.files.cells import plain
from edgetone.files.columns import ROLES, UNSETTLED, Column
from edgetone.files.text import FormatError, at, listed, printable, quoted, read_text

_INTRODUCTION = """\
# What each column means. Change what is wrong, replace each "?", and pass this file to --mapping.
# A column that is left out, or left at "?", is guessed. The meanings are:
"""
_ABOUT_CODES = """
# What to read in place of a cell's text. Under [codes] it holds for every threshold, and under
# [codes."Heading"] for that column: "-100" = "not tested", "SO" = "no response", "prawe" = "right".
[codes]"""


class Mapping(Struct, frozen=True, forbid_unknown_fields=True):
    """Both fields go by the columns' `keys`. A code that stands alone holds for every threshold."""

    columns: dict[str, str] = {}
    codes: dict[str, str | dict[str, str]] = {}

    @classmethod
    def read(cls, path: Path) -> "Mapping":
        with at(f"the mapping {quoted(path.name)}"):
            try:
                text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
                if text.lstrip().startswith("{"):
                    return msgspec.json.decode(text, type=cls)
                return msgspec.convert(tomllib.loads(text), cls)
            except (tomllib.TOMLDecodeError, msgspec.DecodeError, RecursionError) as error:
                advice = 'Each line is like "R500" = "threshold right 500 Hz", under [columns] or [codes]'
                raise FormatError(f"{printable(str(error))[:200]}. {advice}") from None

    def with_columns(self, columns: Sequence[Column]) -> "Mapping":
        """With a line for each of these that it lacks."""
        named = dict(zip(keys([column.heading for column in columns]), columns, strict=True))
        has = set(map(plain, self.columns))
        phrases = {key: column.phrase for key, column in named.items() if plain(key) not in has}
        codes = {key: dict(named[key].codes) for key in phrases if named[key].codes and not self.codes}
        return Mapping(self.columns | phrases, {**self.codes, **codes})

    def with_code(self, key: str, column: Column, code: str, meaning: str) -> "Mapping":
        """A threshold's code holds for every threshold."""
        own = self.codes.get(key)
        if column.role == "threshold":
            return Mapping(self.columns, self.codes | {code: meaning})
        return Mapping(
            self.columns, self.codes | {key: (own if isinstance(own, dict) else {}) | {code: meaning}}
        )

    def applied(self, guessed: Sequence[Column]) -> list[Column]:
        phrases = {plain(key): phrase for key, phrase in self.columns.items() if phrase.strip() != UNSETTLED}
        general = {plain(code): text for code, text in self.codes.items() if isinstance(text, str)}
        own = {plain(key): codes for key, codes in self.codes.items() if isinstance(codes, dict)}
        columns = []
        for key, guess in zip(map(plain, keys([each.heading for each in guessed])), guessed, strict=True):
            column = guess.meaning(phrases[key]) if key in phrases else guess
            codes = dict(guess.codes) | (general if column.role == "threshold" else {})
            codes |= {plain(code): text for code, text in own.get(key, {}).items()}
            columns.append(column._replace(codes=tuple(codes.items())))
        return columns

    def within(self, headings: Sequence[str]) -> "Mapping":
        there = set(map(plain, keys(headings)))
        return Mapping(
            {key: phrase for key, phrase in self.columns.items() if plain(key) in there},
            {key: to for key, to in self.codes.items() if isinstance(to, str) or plain(key) in there},
        )

    def missing_from(self, headers: Iterable[Sequence[str]]) -> list[str]:
        """The columns that it gives a part to, and that none of these headers has."""
        there = {plain(key) for headings in headers for key in keys(headings)}
        named = [key for key, phrase in self.columns.items() if plain(phrase) not in ("ignore", UNSETTLED)]
        named += [key for key, codes in self.codes.items() if isinstance(codes, dict)]
        return [key for key in named if plain(key) not in there]

    def toml(self, examples: dict[str, str] | None = None) -> str:
        """`examples` are some of each column's cells, to go beside it as a comment."""
        lines = [_INTRODUCTION + "\n".join(f"#   {role:<14}{what}" for role, what in ROLES.items())]
        lines.append("\n[columns]")
        for key, phrase in self.columns.items():
            shown = (examples or {}).get(key)
            lines.append(_pair(key, phrase) + (f"  # {shown}" if shown else ""))
        lines.append(_ABOUT_CODES)
        lines += [_pair(code, text) for code, text in self.codes.items() if isinstance(text, str)]
        for key, codes in self.codes.items():
            if isinstance(codes, dict):
                lines += [f"\n[codes.{_string(key)}]", *(_pair(*pair) for pair in codes.items())]
        return "\n".join(lines) + "\n"


class Mappings:
    """Where a table's mapping comes from: the one that is `given`, or else a `folder` of remembered ones."""

    def __init__(self, given: Mapping | None = None, name: str = "", folder: Path | None = None) -> None:
        self.given, self._name, self._folder = given, name, folder

    @classmethod
    def from_file(cls, path: Path | None, folder: Path | None = None) -> "Mappings":
        return cls(Mapping.read(path), quoted(path.name), folder) if path else cls(folder=folder)

    def check(self, headers: Sequence[Sequence[str]]) -> None:
        """Raises unless the given mapping is one for a file with these headers."""
        if self.given and not headers:
            raise FormatError("the file is no table, so it takes no mapping")
        if missing := self.given and self.given.missing_from(headers):
            raise FormatError(
                f"the mapping has columns that the file lacks: {listed(list(map(quoted, missing)))}"
            )

    def for_headings(self, headings: Sequence[str]) -> Mapping | None:
        if self.given or not self._remembered:
            return self.given
        path = self._remembered.get(_fingerprint(headings))
        return Mapping.read(path) if path else None

    def sentence(self, headings: Sequence[str]) -> str:
        """For the record."""
        which = f"the mapping {self._name}" if self.given else "a remembered mapping"
        return f"The columns were read by {which} (for headings {_fingerprint(headings)})."

    def remember(self, headings: Sequence[str]) -> None:
        """Keep the given mapping for tables with these headings. Raises OSError if it cannot."""
        if self.given and self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / f"{_fingerprint(headings)}.toml"
            path.with_suffix(".new").write_text(self.given.within(headings).toml(), "utf-8")
            path.with_suffix(".new").replace(path)

    @cached_property
    def _remembered(self) -> dict[str, Path]:
        return {path.stem: path for path in self._folder.glob("*.toml")} if self._folder else {}


def keys(headings: Sequence[str]) -> list[str]:
    """A heading that is empty, or comes twice, is told apart by its column's number."""
    counts = Counter(map(plain, headings))
    return [
        heading if heading and counts[plain(heading)] == 1 else f"#{number} {heading}".strip()
        for number, heading in enumerate(headings, 1)
    ]


def _fingerprint(headings: Sequence[str]) -> str:
    """Neither the case nor the order of the columns counts."""
    return hashlib.sha256(json.dumps(sorted(map(plain, keys(headings)))).encode()).hexdigest()[:12]


def _pair(key: str, value: str) -> str:
    return f"{_string(key)} = {_string(value)}"


def _string(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'
