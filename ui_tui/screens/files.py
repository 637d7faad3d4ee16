"""Finding an audiogram's file, by typing its path or by walking the folders, and choosing within it."""

import os
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult

from edgetone.files import Mappings, Supplied, Unsettled, list_entries, propose
from edgetone.files.entries import ask_before_offering
from ui_tui.link import off_loop
from ui_tui.screens.columns import ColumnsScreen
from ui_tui.screens.page import Page, job
from ui_tui.screens.questions import Confirm, PickOne
from ui_tui.supplied import mappings_folder, remember
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.fields import Rows, TextLine, row
from ui_tui.widgets.panel import Words
from ui_tui.words import plain

_MOST_LISTED = 5000


def typed_path(text: str) -> Path:
    # Unlike Path.expanduser, this leaves a name such as "~nobody" as it is.
    return Path(os.path.expanduser(text.strip()))  # noqa: PTH111


class FileScreen(Page[tuple[Path, Supplied]]):
    """The list holds the names that begin with what is typed."""

    BINDINGS = keys(
        key("up", "move(-1)", "Choose", "↑↓", first=True),
        key("down", "move(1)", first=True),
        key("ctrl+t", "columns", "Columns"),
        key("ctrl+f", "read_folder", "FHIR folder"),
    )

    heading = "Load an audiogram"

    def __init__(self, patient: str) -> None:
        super().__init__()
        self._patient = patient
        self._path = TextLine(id="path", classes="long")
        self._path.select_on_focus = False
        self._rows = Rows(id="names")
        self._rows.can_focus = False
        self._paths: list[Path] = []
        self._listed = ""

    def body(self) -> ComposeResult:
        yield Words(
            "Type a path, or choose from the list: a table or workbook, Noah or Interacoustics XML, "
            "an Apple Health export, FHIR or JSON.",
            classes="paragraph",
        )
        yield row("Path", self._path)
        yield self._rows

    def on_mount(self) -> None:
        self._enter(self.console.folders["audiograms"])

    def on_input_changed(self) -> None:
        self._list()

    def on_input_submitted(self) -> None:
        path = self._pointed_at()
        if os.path.isdir(path):  # noqa: PTH112 (never raises)
            self._enter(path)
        else:
            self._read(path)

    def action_move(self, step: int) -> None:
        self._rows.action_move(step)

    def action_read_folder(self) -> None:
        self._read(typed_path(self._path.value))

    def action_columns(self) -> None:
        self._read(self._pointed_at(), review=True)

    def _pointed_at(self) -> Path:
        self._list()
        return self._paths[self._rows.index] if self._paths else typed_path(self._path.value)

    def _enter(self, folder: Path) -> None:
        self._path.value = f"{folder.resolve()}/".replace("//", "/")
        self._path.cursor_position = len(self._path.value)

    def _list(self) -> None:
        typed = self._path.value.strip()
        if typed == self._listed:
            return
        self._listed = typed
        self.say("")
        # A whole path may be typed or pasted after the folder that is already there.
        if "//" in typed or "/~" in typed:
            self._path.value = typed = typed[max(typed.rfind("//"), typed.rfind("/~")) + 1 :]
        head, slash, start = typed.rpartition("/")
        folder = typed_path(head + slash)
        found: list[tuple[bool, bool, str]] = []
        with suppress(OSError, ValueError), os.scandir(folder) as entries:
            matching = (entry for entry in entries if entry.name.casefold().startswith(start.casefold()))
            shown = (entry for entry in matching if start or not entry.name.startswith("."))
            found = sorted((e.name != start, not e.is_dir(), e.name) for e in islice(shown, _MOST_LISTED))
        if start in ("", ".."):
            found.append((True, False, ".."))
        self._paths = [folder / name for _, _, name in found]
        names = (name if is_file else f"{name}/" for _, is_file, name in found)
        self._rows.show([Text(plain(name).replace("\n", " ")) for name in names], 0)

    @job
    async def _read(self, path: Path, review: bool = False) -> None:
        self.console.folders["audiograms"] = path.parent
        if supplied := await read_file(self, path, self._patient, review):
            self.close((path, supplied))


async def read_file(page: Page[Any], path: Path, patient: str, review: bool) -> Supplied | None:
    """The columns are shown if they are to be reviewed, or if one must be explained. None if cancelled."""
    known = Mappings(folder=mappings_folder())
    while True:
        if review:
            await off_loop(partial(propose, path, known))  # Any other kind of file is refused here.
            if not (known := await page.ask_user(ColumnsScreen(path, patient, known))):
                return None
        try:
            return await _read_entry(page, path, patient, known)
        except Unsettled:
            review = True


async def _read_entry(page: Page[Any], path: Path, patient: str, known: Mappings) -> Supplied | None:
    page.say("Reading...")
    try:
        entries = await off_loop(lambda: list_entries(path, known))
    finally:
        page.say("")
    ask_before_offering(entries, patient)
    entries.sort(key=lambda entry: not entry.is_of(patient))
    is_only = len(entries) == 1 or (entries[0].is_of(patient) and not entries[1].is_of(patient))
    index = 0
    if not is_only or entries[0].source.caution:
        labels = [entry.label for entry in entries[:_MOST_LISTED]]
        index = await page.ask_user(PickOne("Which audiogram?", f"This exam is for {patient}.", labels))
    if index is None:
        return None
    entry = entries[index]
    if entry.is_anothers(patient):
        text = f"The file says: {entry.source.patient[:200]}\nThis exam is for: {patient}"
        if not await page.ask_user(Confirm("Is this the same patient?", text, "Yes, use this audiogram")):
            return None
    supplied = await off_loop(lambda: entry.read(patient))
    if problem := remember(entry):
        await page.ask_user(PickOne("Not remembered", problem, ["Go on"]))
    return supplied
