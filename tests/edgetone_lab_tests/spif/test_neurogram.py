import numpy as np
import pytest

from edgetone_lab.spif import bench, nerve
from edgetone_lab.spif.cochlea import Channel
from edgetone_lab.spif.nal_rp import NO_GAIN
from edgetone_lab.spif.neurogram import FIBRES, binned_rate, fibre_rates, frames_within, smooth
from edgetone_lab.spif.sound import at_eardrum

from .material import short_word


def tone(freq_hz, level_db_spl):
    return (
        np.sqrt(2) * 20e-6 * 10 ** (level_db_spl / 20) * np.sin(2 * np.pi * freq_hz * np.arange(5000) / 1e5)
    )


def test_smoothing_is_a_half_overlapped_hamming_convolution():
    histogram = np.random.default_rng(0).random(1000)
    window = np.hamming(128)
    assert smooth(histogram) == pytest.approx(np.convolve(histogram, window / window.sum(), "valid")[::64])


def test_a_phoneme_takes_the_frames_centred_in_it():
    histogram = np.zeros(2000)
    histogram[640] = 1
    assert frames_within(0.064, 0.0705).start == smooth(histogram).argmax() == frames_within(0.01, 0.064).stop


def test_a_quiet_tone_drives_its_own_place_and_the_most_sensitive_fibres():
    ear = (Channel(500), Channel(2000))
    driven, resting = (fibre_rates(sound, ear).mean(axis=2) for sound in (tone(2000, 25), np.zeros(5000)))
    assert resting == pytest.approx(np.array([[0.1, 4, 100]] * 2), rel=0.1)
    assert driven[0] == pytest.approx(resting[0], abs=1)
    assert driven[1, 2] > resting[1, 2] + 50
    assert driven[1, 0] < driven[1, 1] < driven[1, 2] / 3


def test_only_a_silent_channel_ignores_a_loud_tone():
    no_hair_cell, silent = fibre_rates(tone(2000, 100), (Channel(2000, cihc=0), Channel(2000, silent=True)))
    assert no_hair_cell[2].mean() > 150
    assert not silent.any()


def test_the_short_cut_for_silence_is_exact():
    potential = nerve.hair_cell(np.zeros(5000), 1000, 0.2, 0.3)
    in_full = np.array([binned_rate(potential, 1000, fibre) for fibre in FIBRES], np.float32)
    assert np.array_equal(fibre_rates(np.zeros(5000), (Channel(1000, 0.2, 0.3),))[0], in_full)


def test_the_hair_cell_need_not_hear_the_silence_around_a_word():
    alone = nerve.hair_cell(tone(1000, 70), 1000)
    surrounded = nerve.hair_cell(np.pad(tone(1000, 70), 3000), 1000)
    assert alone == pytest.approx(surrounded[3000:-3000], abs=1e-3 * alone.max())


def test_a_strided_array_gives_the_same_response_as_its_copy():
    view = np.column_stack([tone(1000, 60), tone(300, 80)])[:, 0]
    assert np.array_equal(nerve.hair_cell(view, 1000), nerve.hair_cell(view.copy(), 1000))


def test_the_fast_route_agrees_with_fifty_full_fibres_about_as_well_as_another_seed():
    pressure_pa = np.pad(at_eardrum(short_word(), 65, NO_GAIN), 3000)
    rng = np.random.default_rng(0)
    standard, again, fast = (
        route(pressure_pa, (600, 2500), rng).ravel() for route in (bench.plain, bench.plain, bench.fast)
    )
    assert np.corrcoef(standard, fast)[0, 1] > np.corrcoef(standard, again)[0, 1] - 0.02 > 0.9
    assert fast.mean() == pytest.approx(standard.mean(), rel=0.15)
