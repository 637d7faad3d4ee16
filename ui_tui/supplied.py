"""What a technician supplies before an exam: a table, by its remembered mapping, and uncomfortable levels."""

import re
from pathlib import Path

import click

from dsp.stimuli import EARS
from edgetone.files import FileEntry, Mappings, Supplied, cells, list_entries
from edgetone.files.entries import chosen
from edgetone.records.audiogram import interpolated
from edgetone.records.request import Uncomfortable


def mappings_folder() -> Path:
    return Path(click.get_app_dir("edgetone"), "mappings")


def remember(entry: FileEntry) -> str:
    """Keeps the mapping that was given for this entry's file, if any. Says so if it cannot."""
    try:
        for layout in entry.file.layouts:
            entry.file.mappings.remember(layout.columns)
    except OSError as error:
        return f"The mapping could not be remembered in {mappings_folder()}: {error.strerror}."
    return ""


def read_mapped(path: Path, choose: str | None, patient: str | None, mapping: Path | None) -> Supplied:
    """A mapping counts as confirmed once it has given an audiogram."""
    entry = chosen(list_entries(path, Mappings.from_file(mapping, mappings_folder())), patient, choose)
    supplied = entry.read(patient)
    if problem := remember(entry):
        click.echo(problem, err=True)
    return supplied


def parse_uncomfortable(ear: str, text: str) -> Uncomfortable:
    """`90` for every frequency, or such as `500=90, 2k=100`. `ear` may be both."""
    bare = re.sub(r"\s*[=:]\s*", "=", re.sub(r"\s*(k?)(hz|db ?(hl)?)", r"\1", text.casefold())).strip(" ,;")
    levels_db_hl = {}
    for pair in re.split(r"[\s,;]+", bare) if bare else ():
        freq, _, level = pair.rpartition("=")
        freq_hz, level_db_hl = cells.frequency_hz(freq or "1000"), cells.number(level)
        if not freq_hz or level_db_hl is None or (not freq and pair != bare):
            raise ValueError(f"{text[:30]!r} gives no uncomfortable levels: write 90, or 500=90,2000=100")
        levels_db_hl[round(freq_hz)] = level_db_hl
    return {side: levels_db_hl for side in EARS if ear in (side, "both") and levels_db_hl}


def lowest(*sources: Uncomfortable) -> Uncomfortable:
    """A source holds beyond its own frequencies, so the lowest of them all is taken at each one's."""
    found: Uncomfortable = {}
    for ear in EARS:
        known = [sorted(source[ear].items()) for source in sources if source.get(ear)]
        for freq_hz in sorted({freq_hz for levels in known for freq_hz, _ in levels}):
            level_db_hl = min(interpolated(levels, freq_hz, 9) or 0.0 for levels in known)
            found.setdefault(ear, {})[freq_hz] = round(level_db_hl, 1)
    return found
