"""Capitals three rows high, for a patient who reads the screen from a bed."""

from collections.abc import Sequence

from rich.text import Text

# Five rows of dots a letter, from the top.
_DOTS = {
    "A": ".#. #.# ### #.# #.#", "B": "##. #.# ##. #.# ##.", "C": ".## #.. #.. #.. .##",
    "D": "##. #.# #.# #.# ##.", "E": "### #.. ##. #.. ###", "F": "### #.. ##. #.. #..",
    "G": ".### #... #.## #..# .##.", "H": "#.# #.# ### #.# #.#", "I": "### .#. .#. .#. ###",
    "J": "..# ..# ..# #.# .#.", "K": "#..# #.#. ##.. #.#. #..#", "L": "#.. #.. #.. #.. ###",
    "M": "#...# ##.## #.#.# #...# #...#", "N": "#..# ##.# #.## #..# #..#", "O": ".##. #..# #..# #..# .##.",
    "P": "##. #.# ##. #.. #..", "Q": ".##. #..# #..# #.#. .#.#", "R": "##. #.# ##. #.# #.#",
    "S": ".## #.. .#. ..# ##.", "T": "### .#. .#. .#. .#.", "U": "#..# #..# #..# #..# .##.",
    "V": "#...# #...# .#.#. .#.#. ..#..", "W": "#...# #...# #.#.# ##.## #...#", "X": "#.# #.# .#. #.# #.#",
    "Y": "#.# #.# .#. .#. .#.", "Z": "### ..# .#. #.. ###", "1": ".#. ##. .#. .#. ###",
    "2": "##. ..# .#. #.. ###", "3": "### ..# .## ..# ###", "?": "##. ..# .#. ... .#.",
    ".": ". . . . #", ":": ". # . # .", " ": ".. .. .. .. ..",
}  # fmt: skip
_HALVES = {(".", "."): " ", ("#", "."): "▀", (".", "#"): "▄", ("#", "#"): "█"}


def large_text(width: int, height: int, lines: Sequence[str]) -> list[Text]:
    """Centred, at the largest size that fits; as ordinary text where none does."""
    for leading in (3, 2, 1):
        dots = _dots(lines, leading)
        scale = min(width // max(map(len, dots)), 2 * height // len(dots))
        if scale:
            rows = _half_blocks(dots, scale)
            break
    else:
        rows = list(lines)
    blank = [Text()] * ((height - len(rows)) // 2)
    return blank + [Text(" " * ((width - len(row)) // 2) + row, "bold") for row in rows]


def _dots(lines: Sequence[str], leading: int) -> list[str]:
    rows: list[str] = []
    for line in lines:
        letters = [_DOTS[letter].split() for letter in line.upper()]
        rows += [".".join(parts) for parts in zip(*letters, strict=True)] + [""] * leading
    return rows[:-leading]


def _half_blocks(dots: list[str], scale: int) -> list[str]:
    width = max(map(len, dots))
    centred = [("." * ((width - len(row)) // 2) + row).ljust(width, ".") for row in dots]
    rows = ["".join(dot * scale for dot in row) for row in centred for _ in range(scale)]
    rows.append("." * width * scale)
    return [
        "".join(_HALVES[pair] for pair in zip(upper, lower, strict=True))
        for upper, lower in zip(rows[::2], rows[1::2], strict=False)
    ]
