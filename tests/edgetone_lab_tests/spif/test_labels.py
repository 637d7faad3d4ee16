from contextlib import suppress

import pytest
from praatio import textgrid

from edgetone_lab.spif.errors import SpifError
from edgetone_lab.spif.labels import read_labels

PHONEMES = [(0.1, 0.25, "ʃ"), (0.25, 0.4, "i"), (0.4, 0.5, "p")]
AUDACITY = "0.100000\t0.250000\tʃ\n0.250000\t0.400000\ti\n0.400000\t0.500000\tp\n"


def save_textgrid(path, tiers, form="long_textgrid"):
    grid = textgrid.Textgrid()
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 0.6))
    grid.save(str(path), form, includeBlankSpaces=True)
    return path


@pytest.mark.parametrize(
    "data",
    [
        AUDACITY.encode(),
        AUDACITY.replace("\n", "\r\n").encode("utf-8-sig"),
        AUDACITY.encode("utf-16"),
        AUDACITY.replace(".", ",").encode(),
        ("start,end,name\n" + AUDACITY.replace("\t", ",").replace("0.100000", "1e-1")).encode(),
        AUDACITY.replace("\t", "  ").replace("\n", "\n\n").encode(),
        AUDACITY.replace("\n", "\n\\\t100.0\t4000.0\n").encode(),
        f"0\t0.1\tSIL\n0.5\t0.6\t\n{AUDACITY}".encode(),
        "\n".join(reversed(AUDACITY.splitlines())).encode(),
    ],
)
def test_audacity_labels_as_people_save_them(tmp_path, data):
    (tmp_path / "a.txt").write_bytes(data)
    assert read_labels(tmp_path / "a.txt") == PHONEMES


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("tier", ["Phones", "Mary"])
def test_the_phoneme_tier_of_a_textgrid(tmp_path, form, encoding, tier):
    path = save_textgrid(tmp_path / "a.TextGrid", {"words": [(0.1, 0.5, "sheep")], tier: PHONEMES}, form)
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding)
    assert read_labels(path) == PHONEMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sheep", "line 1 is not a start and an end"),
        (AUDACITY + "0.5\t0.6\ts\n", "marks 4 phonemes"),
        (AUDACITY.replace("0.500000", "0.400000"), "at least 20 ms"),
        (AUDACITY.replace("0.250000\tʃ", "0.300000\tʃ"), "overlap"),
        ('File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0', "Save as text file"),
    ],
)
def test_bad_labels_get_a_remedy(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    with pytest.raises(SpifError, match=message):
        read_labels(tmp_path / "a.txt")


def test_two_tiers_that_could_be_the_phonemes_are_not_guessed_between(tmp_path):
    with pytest.raises(SpifError, match="Name that one interval tier 'phones'"):
        read_labels(save_textgrid(tmp_path / "a.TextGrid", {"first": PHONEMES, "second": PHONEMES}))


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_a_textgrid_cut_short_anywhere_is_refused_or_read_right(tmp_path, form):
    path = save_textgrid(tmp_path / "a.TextGrid", {"phones": PHONEMES}, form)
    text = path.read_text(encoding="utf-8")
    for length in range(1, len(text), 7):
        path.write_text(text[:length], encoding="utf-8")
        with suppress(SpifError):
            assert read_labels(path) == PHONEMES
