"""Fonts for the report: which characters can be drawn, and how wide they are.

matplotlib brings DejaVu Sans, which covers Latin, Greek, Cyrillic, Hebrew and Arabic. Other scripts come from
the system's fonts. A character that no font has is spelled as its code point, so that no name loses a part.
"""

import logging
import re
import unicodedata
from functools import cache
from pathlib import Path

from matplotlib import font_manager, get_data_path
from matplotlib.ft2font import FT2Font

FAMILY = "DejaVu Sans"
_UNITS = 1000
_WORD = re.compile(r"\S+(?: (?:Hz|dB|HL|SPL|s)\b\S*)*")
"""A figure stays on one line with its unit."""

# A borrowed font may have no bold. matplotlib would say so on the terminal, across the console's screen.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


@cache
def _bundled(bold: bool) -> FT2Font:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return FT2Font(str(Path(get_data_path(), "fonts", "ttf", name)))


def _advance_em(font: FT2Font, character: str) -> float:
    font.set_size(_UNITS, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / _UNITS


@cache
def _bundled_advance_em(character: str, bold: bool) -> float:
    return _advance_em(_bundled(bold), character)


class Fonts:
    """The fonts that a text needs, in the order in which matplotlib should try them."""

    def __init__(self, text: str) -> None:
        self.families = [FAMILY]
        self._borrowed_em: dict[str, float] = {}
        missing = {c for c in unicodedata.normalize("NFC", text) if c.isprintable() and not _is_bundled(c)}
        paths = font_manager.findSystemFonts() if missing else []
        for path in sorted(paths, key=lambda path: ("Regular" not in path, "Sans" not in path, path)):
            try:
                font = FT2Font(path)
                found = {c: _advance_em(font, c) for c in missing if font.get_char_index(ord(c))}
                if found and font.scalable and not font.num_fixed_sizes:
                    font_manager.fontManager.addfont(path)
                    self.families.append(font.family_name)
                    self._borrowed_em |= found
                    missing -= found.keys()
            except (OSError, RuntimeError):  # A font that FreeType cannot open or scale.
                continue
            if not missing:
                break
        self.spells_out = bool(missing)

    def drawable(self, text: str) -> str:
        return "".join(
            c if c in self._borrowed_em or (c.isprintable() and _is_bundled(c)) else f"[U+{ord(c):04X}]"
            for c in " ".join(unicodedata.normalize("NFC", text).split())
        )

    def width_pt(self, text: str, size_pt: float, bold: bool = False) -> float:
        borrowed_em = self._borrowed_em
        return size_pt * sum(
            borrowed_em[c] if c in borrowed_em else _bundled_advance_em(c, bold) for c in text
        )

    def wrap(self, text: str, width_pt: float, size_pt: float, bold: bool, indent_pt: float = 0) -> list[str]:
        """Breaks between words, and inside one that is wider than a line. `indent_pt` is the first line's."""
        lines, used_pt = [""], indent_pt
        space_pt = self.width_pt(" ", size_pt, bold)
        for word in _WORD.findall(self.drawable(text)):
            fits = self.width_pt(word, size_pt, bold) <= width_pt
            for i, piece in enumerate([word] if fits else re.findall(r"\[U\+\w{4,6}]|.", word)):
                gap = " " if i == 0 and lines[-1] else ""
                piece_pt = self.width_pt(piece, size_pt, bold)
                if used_pt and used_pt + len(gap) * space_pt + piece_pt > width_pt:
                    lines.append(piece)
                    used_pt = piece_pt
                else:
                    lines[-1] += gap + piece
                    used_pt += len(gap) * space_pt + piece_pt
        return lines


@cache
def _is_bundled(character: str) -> bool:
    return all(_bundled(bold).get_char_index(ord(character)) for bold in (False, True))
