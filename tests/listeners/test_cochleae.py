import numpy as np
import pytest

from dsp.scales import erb_hz, to_db, to_power
from firmware_app.listeners.cochleae import ChenCochlea, DrnlCochlea, GammachirpCochlea
from firmware_app.listeners.heard import Heard

FREQ_HZ = np.arange(50.0, 12_000, 2)


@pytest.mark.parametrize(
    ("ohc_loss_db", "expected_db"),
    [(0, [62.63, 73.49, 79.37, 85.32, 98.45]), (40, [27.24, 46.75, 64.24, 80.22, 97.85])],
)
def test_chens_input_output_function_at_1_khz(ohc_loss_db, expected_db):
    cochlea = ChenCochlea(np.array([1000.0]), np.zeros(1), np.array([ohc_loss_db]))
    tones = [Heard.tone(1000, level) for level in (20, 40, 60, 80, 100)]
    assert [to_db(cochlea.excitation(tone)[0][0]) for tone in tones] == pytest.approx(expected_db, abs=0.02)


def place(bank, place_hz, loss_db=0.0):
    return bank(np.array([place_hz], float), np.array([loss_db]), np.array([loss_db]))


def shape(cochlea, tone_hz, level_db):
    """The filter's power gain at `FREQ_HZ` while this tone plays."""
    drive = cochlea.fixed(np.array([[tone_hz]], float))[0] * to_power(level_db)
    return cochlea.gains(cochlea.fixed(FREQ_HZ[None]), drive)[0]


def growth(cochlea, tone_hz, low_db, high_db):
    out_db = [
        db + to_db(np.interp(tone_hz, FREQ_HZ, shape(cochlea, tone_hz, db))) for db in (low_db, high_db)
    ]
    return (out_db[1] - out_db[0]) / (high_db - low_db)


def width_hz(gains):
    return np.trapezoid(gains, FREQ_HZ) / gains.max()


def test_the_passive_gammachirp_is_the_spectrum_of_its_impulse_response():
    cochlea = place(GammachirpCochlea, 2000, 60)
    centre_hz, time_s = cochlea.centre_hz.item(), np.arange(1, 48_001) / 96_000
    envelope = time_s**3 * np.exp(-2 * np.pi * 1.81 * erb_hz(centre_hz) * time_s)
    wave = envelope * np.exp(1j * (2 * np.pi * centre_hz * time_s - 2.96 * np.log(time_s)))
    power = np.abs(np.fft.fft(wave)[(FREQ_HZ / 2).astype(int)]) ** 2
    passed = power > power.max() / 1e4
    assert to_db(shape(cochlea, 2000, 70))[passed] == pytest.approx(
        to_db(power / power.max())[passed], abs=0.3
    )


@pytest.mark.parametrize("place_hz", [500, 1000, 2000, 4000])
def test_the_quiet_dual_resonance_is_as_wide_as_a_human_filter(place_hz):
    assert width_hz(shape(place(DrnlCochlea, place_hz), place_hz, 10)) == pytest.approx(
        erb_hz(place_hz), rel=0.2
    )


@pytest.mark.parametrize("bank", [GammachirpCochlea, DrnlCochlea])
class TestACompressiveBank:
    def test_compresses_at_its_best_frequency_and_not_an_octave_below(self, bank):
        """Forward masking puts the growth at 0.2 to 0.3 dB/dB at moderate levels."""
        assert 0.15 < growth(place(bank, 4000), 4000, 35, 55) < 0.35
        assert growth(place(bank, 4000), 2000, 60, 80) == pytest.approx(1, abs=0.2)

    def test_widens_with_level_and_more_on_its_low_side(self, bank):
        quiet, loud = (shape(place(bank, 2000), 2000, level_db) for level_db in (40, 85))
        assert width_hz(loud) > 1.2 * width_hz(quiet)
        below, above = np.interp([1000, 4000], FREQ_HZ, loud / loud.max())
        assert below > 10 * max(above, np.interp(1000, FREQ_HZ, quiet / quiet.max()))

    def test_is_linear_and_broad_without_outer_hair_cells(self, bank):
        damaged = place(bank, 2000, 57)
        assert growth(damaged, 2000, 60, 80) == pytest.approx(1, abs=0.02)
        assert 2 < width_hz(shape(damaged, 2000, 70)) / erb_hz(2000) < 4  # Moore & Glasberg allow up to 3.8

    @pytest.mark.parametrize("loss_db", [0, 25, 55])
    def test_hears_best_at_the_frequency_that_names_the_place(self, bank, loss_db):
        cochlea = place(bank, 1500, loss_db)
        gains = shape(cochlea, 1500, to_db(cochlea.threshold).item())
        assert FREQ_HZ[gains.argmax()] == pytest.approx(1500, rel=0.01)
