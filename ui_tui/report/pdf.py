"""A document, or the instruction cards, as an A4 PDF. `page.typ` and `cards.typ` lay them out.

The data reaches a template as JSON, so a user's text is never read as markup. matplotlib brings DejaVu
Sans, which covers Latin, Greek, Cyrillic, Hebrew and Arabic, and other scripts come from the system's fonts.
Typst would draw a character that no font has as an empty box, so here it is spelled as its code point.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec
import typst
from matplotlib import font_manager, get_data_path
from matplotlib.ft2font import FT2Font
from msgspec.structs import asdict

from edgetone.charts import Chart, figure
from edgetone.records.result import ExamRecord, Task
from ui_tui import words
from ui_tui.document import Block, Document, Letterhead
from ui_tui.document.exam import exam_document, threshold_table
from ui_tui.instructions import Language

_FOLDER = Path(__file__).parent
_BUNDLED = Path(get_data_path(), "fonts", "ttf")
_UNSEEN = set("\u200c\u200d\u2068\u2069")
"""The joiners and the isolates, which need no glyph."""
_TINTS = {"right": "#fbeaec", "left": "#e8f0fa"}
_SHARED_CARDS = 2
"""Every task's cards end with the same ones, on other noises and on stopping."""


def exam_pdf(record: ExamRecord, letterhead: Letterhead) -> bytes:
    typed = [record.study, record.visit, record.intake.examiner]
    typed += [text for change in record.amendments for text in (change.text, change.by, change.from_patient)]
    typed += [ear.audiogram_origin.source for ear in record.ears.values() if ear.audiogram_origin]
    return write_pdf(exam_document(record, letterhead), typed)


def write_pdf(document: Document, typed: Iterable[str] = ()) -> bytes:
    """`typed` are the users' texts in the document, besides those of its letterhead and its patient."""
    audiograms = [block for part in document.parts for block in part.hearing if isinstance(block, Chart)]

    def drawn(block: Block) -> object:
        if not isinstance(block, Chart):
            return block
        svg, result = figure.svg(block, audiograms), block.result
        figures = threshold_table(result.audiogram, result.bone) if block.kind == "audiogram" else None
        return {"type": "Chart", "kind": block.kind, "title": block.title, "svg": svg, "figures": figures}

    parts = []
    for part in document.parts:
        blocks = {name: list(map(drawn, getattr(part, name))) for name in ("hearing", "evidence")}
        parts.append(asdict(part) | blocks | {"colour": figure.COLOURS[part.ear], "tint": _TINTS[part.ear]})
    page = asdict(document) | {"parts": parts, "disclaimer": words.DISCLAIMER}
    own = (*typed, document.clinic, *(fact.text for fact in document.patient + document.conditions))
    return typeset("page.typ", msgspec.Raw(_isolated(_json(page), own)))


def cards_pdf(language: Language, *, lights: bool, technician: bool, keyboard: bool) -> bytes:
    """A page a task, with a picture that needs no words, and one on stopping the sound."""
    tasks = [task for task in get_args(Task) if not (technician and task == "tracking")]
    cards = {t: language.cards(t, lights=lights, technician=technician, keyboard=keyboard) for t in tasks}
    sheets = {task: own[:-_SHARED_CARDS] for task, own in cards.items()}
    sheets["stop"] = cards["tones"][: -_SHARED_CARDS - 1 : -1]
    data = {
        "label": language.label,
        "footer": f"Edgetone: {language.label}. {words.DISCLAIMER}",
        "lights": lights,
        "spoken": technician,
        "labels": ("Y", "N") if keyboard else ("YES", "NO"),
        "right_to_left": language.right_to_left,
        "sheets": [{"picture": picture, "cards": own} for picture, own in sheets.items()],
    }
    return typeset("cards.typ", data)


def _isolated(page: str, typed: Iterable[str]) -> str:
    """Right-to-left text would draw the dates and figures beside it into its own order, unless isolated.

    Each typed text is isolated whole. Any other such words were quoted from a file.
    """
    letters = _of_kinds(page, "R", "AL", "AN")
    if not letters:
        return page
    texts = sorted({_json(text)[1:-1] for text in typed if set(text) & set(letters)}, key=len, reverse=True)
    wholes = [f"{re.escape(text)}(?![{letters}])" for text in texts]
    word = f"[{letters}][{letters}{_of_kinds(page, 'NSM', 'BN')}]*"  # With its vowel signs and joiners.
    return re.sub("|".join([*wholes, f"{word}(?:[ _-]{word})*"]), "\u2068\\g<0>\u2069", page)


def _of_kinds(text: str, *kinds: str) -> str:
    return "".join(c for c in set(text) if unicodedata.bidirectional(c) in kinds)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def typeset(template: str, data: object) -> bytes:
    """The template reads `json(bytes(sys.inputs.data))`. `sys.inputs.note` explains any spelled character."""
    text = unicodedata.normalize("NFC", msgspec.json.encode(data).decode())
    missing = {c for c in set(text) if not c.isascii() and unicodedata.category(c)[0] != "Z"} - _UNSEEN
    missing = _lacking(_BUNDLED / "DejaVuSans.ttf", missing)
    folders = [_BUNDLED]
    for path in map(Path, font_manager.findSystemFonts() if missing else ()):
        if (left := _lacking(path, missing)) != missing:
            missing = left
            folders.append(path.parent)
    note = "[U+…] is the Unicode number of a character for which no font is installed." if missing else ""
    text = text.translate({ord(c): f"[U+{ord(c):04X}]" for c in missing})
    fonts = typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=folders)
    pdf: bytes = typst.compile(_FOLDER / template, font_paths=fonts, sys_inputs={"data": text, "note": note})
    return pdf


def _lacking(path: Path, characters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # A font that FreeType cannot open has none of them.
        font = FT2Font(str(path))
        return {c for c in characters if not font.get_char_index(ord(c))}
    return characters
