"""The cards as a PDF: a page a task, with a picture that needs no words, and one on stopping the sound."""

from pathlib import Path
from typing import get_args

from edgetone.records.result import Task
from ui_tui.instructions import Language
from ui_tui.report.typeset import typeset
from ui_tui.words import DISCLAIMER

_SHARED_CARDS = 2
"""Every task's cards end with the same ones, on other noises and on stopping."""


def cards_pdf(language: Language, *, lights: bool, technician: bool, keyboard: bool) -> bytes:
    tasks = [task for task in get_args(Task) if not (technician and task == "tracking")]
    cards = {t: language.cards(t, lights=lights, technician=technician, keyboard=keyboard) for t in tasks}
    sheets = {task: own[:-_SHARED_CARDS] for task, own in cards.items()}
    sheets["stop"] = cards["tones"][: -_SHARED_CARDS - 1 : -1]
    data = {
        "label": language.label,
        "footer": f"Edgetone: {language.label}. {DISCLAIMER}",
        "lights": lights,
        "spoken": technician,
        "labels": ("Y", "N") if keyboard else ("YES", "NO"),
        "right_to_left": language.right_to_left,
        "sheets": [{"picture": picture, "cards": own} for picture, own in sheets.items()],
    }
    return typeset(Path(__file__).with_suffix(".typ"), data)
