import numpy as np
import pytest

from dsp.scales import erb_hz, to_cam, to_db_spl, to_hz, to_pa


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
