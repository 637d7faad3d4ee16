import numpy as np
import pytest
import soundfile

from edgetone_lab.spif.errors import SpifError
from edgetone_lab.spif.recordings import Recordings

from .material import RATE_HZ, record, short_word, syllable


def names(recordings):
    return [[word.name for word in recordings.words(n + 1)] for n in range(recordings.list_count)]


def test_subfolders_are_lists_in_the_order_of_their_numbers(tmp_path):
    for folder, name in [("list10", "c"), ("list2", "b"), ("list2", "a"), (".trash", "d")]:
        record(tmp_path / folder, name)
    assert names(Recordings(tmp_path)) == [["list2/a", "list2/b"], ["list10/c"]]


def test_loose_words_are_dealt_into_lists_once_each(tmp_path):
    for name in "abc":
        record(tmp_path, name)
    soundfile.write(tmp_path / "a.flac", syllable(), RATE_HZ)
    assert names(Recordings(tmp_path)) == [["a", "c"], ["b"]]


def test_a_stereo_file_with_an_offset_gives_the_same_word(tmp_path):
    record(tmp_path, "a")
    record(tmp_path, "b")
    (tmp_path / "b.wav").unlink()
    soundfile.write(tmp_path / "B.FLAC", np.column_stack([-0.9 * syllable(), syllable()]) + 0.1, RATE_HZ)
    recordings = Recordings(tmp_path)
    for (word,) in (recordings.words(1), recordings.words(2)):
        assert word.spans_s == short_word().spans_s
        assert word.samples == pytest.approx(short_word().samples, abs=0.005)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda wav: wav.write_bytes(b"not sound"), r"b\.wav cannot be read as sound\. Export it again"),
        (lambda wav: soundfile.write(wav, 0 * syllable(), RATE_HZ), "silent between its labels"),
        (lambda wav: soundfile.write(wav, np.nan * syllable(), RATE_HZ, "FLOAT"), "is damaged"),
        (lambda wav: soundfile.write(wav, syllable()[:1000], RATE_HZ), "belong to this recording"),
        (lambda wav: soundfile.write(wav, syllable(), 4000), "sampled at 4000 Hz"),
        (lambda wav: wav.with_suffix(".txt").unlink(), r"Put b\.TextGrid or b\.txt beside it"),
        (lambda wav: wav.with_suffix(".txt").write_text(""), r"b\.txt: the file is empty"),
        (lambda wav: wav.with_suffix(".txt").write_text("50 75 s\n75 100 a\n100 125 t"), "in seconds"),
        (lambda wav: wav.unlink(), "needs two lists"),
        (lambda wav: record(wav.parent / "list1", "c"), "lies outside the lists"),
    ],
)
def test_a_bad_recording_is_named_with_its_remedy(tmp_path, spoil, message):
    record(tmp_path, "a")
    record(tmp_path, "b")
    spoil(tmp_path / "b.wav")
    with pytest.raises(SpifError, match=message):
        Recordings(tmp_path)
