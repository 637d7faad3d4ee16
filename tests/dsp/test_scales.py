import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator

from dsp.scales import curve_through, erb_hz, to_cam, to_db_spl, to_hz, to_pa


@pytest.mark.parametrize(("cam", "freq_hz"), [(7.2, 270), (11, 520), (13.3, 730), (13.5, 750), (14.8, 900)])
def test_the_pairs_quoted_for_the_papers_figure_2(cam, freq_hz):
    assert round(float(to_hz(cam)), -1) == freq_hz


def test_values_at_1_khz():
    assert erb_hz(1000) == pytest.approx(132.44, abs=0.01)
    assert to_cam(1000) == pytest.approx(15.593, abs=0.001)


def test_one_cam_is_one_erb():
    freq_hz = np.geomspace(100, 10_000, 20)
    assert to_hz(to_cam(freq_hz) + 0.5) - to_hz(to_cam(freq_hz) - 0.5) == pytest.approx(
        erb_hz(freq_hz), rel=0.002
    )


def test_one_pascal_is_94_db():
    assert to_db_spl(1.0) == pytest.approx(93.98, abs=0.01)
    assert to_pa(93.98) == pytest.approx(1.0, abs=0.001)


@pytest.mark.parametrize("points", [2, 3, 4, 12])
def test_a_curve_through_a_table_is_scipys_pchip(points):
    rng, at_hz = np.random.default_rng(points), np.linspace(0, 9000, 500)
    for _ in range(50):
        freqs_hz, levels = np.sort(rng.uniform(100, 8000, points)), rng.integers(-3, 4, points)
        expected = PchipInterpolator(freqs_hz, levels)(np.clip(at_hz, *freqs_hz[[0, -1]]))
        assert curve_through(dict(zip(freqs_hz, levels, strict=True)))(at_hz) == pytest.approx(
            expected, abs=1e-9
        )
