"""Audiograms in a short notation, so that a test's expected value reads at a glance."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from edgetone.files import list_entries
from edgetone.files.entries import chosen

_SIGNS = {"threshold": "", "no_response": ">", "at_or_below": "<"}


def spelled(audiograms):
    """`R 500=20 1000=>100m L 500=NR`: `m` is masked."""
    words = []
    for ear, points in audiograms.items():
        words.append(ear[0].upper())
        for point in points:
            level = "NR" if point.level_db_hl is None else f"{_SIGNS[point.status]}{point.level_db_hl:g}"
            words.append(f"{point.freq_hz}={level}{'m' if point.masked else ''}")
    return " ".join(words)


def entries(content, mappings=None):
    """In text, " / " stands for the end of a line."""
    with saved(content) as path:
        return list_entries(path, mappings)


@contextmanager
def saved(content):
    with TemporaryDirectory() as folder:
        path = Path(folder, "given")
        path.write_bytes(content if isinstance(content, bytes) else content.replace(" / ", "\n").encode())
        yield path


def load(content, choose=None, patient=None, mappings=None):
    return chosen(entries(content, mappings), patient, choose).read(patient)


def read(content, choose=None, patient=None):
    return spelled(load(content, choose, patient).air)


def bone(content):
    return spelled(load(content).bone)


def notes(content, choose=None, patient=None):
    return " ".join(load(content, choose, patient).notes)


def labels(content):
    return [entry.label for entry in entries(content)]
