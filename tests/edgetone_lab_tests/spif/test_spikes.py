import numpy as np
import pytest

from edgetone_lab.spif.spikes import spike_counts


@pytest.mark.parametrize("rate", [4.0, 100.0, 600.0])
def test_counts_have_the_mean_and_variance_of_a_poisson_process_with_dead_time(rate):
    counts = spike_counts(np.full(2000, rate), 5, 1500, np.random.default_rng(1)).sum(axis=1)
    expected = 5 * 0.2 * rate
    assert counts.mean() == pytest.approx(expected, abs=4 * np.sqrt(expected / 1500))
    assert counts.var() / counts.mean() == pytest.approx((1 - 0.75e-3 * rate) ** 2, rel=0.12)


def test_a_fibre_never_fires_within_its_dead_time():
    for train in spike_counts(np.full(2000, 900.0), 1, 20, np.random.default_rng(2)):
        assert train.max() == 1
        assert np.diff(np.flatnonzero(train)).min() >= 7


def test_spikes_fall_only_where_there_is_a_rate():
    rate = np.zeros(300)
    assert not spike_counts(rate, 30, 4, np.random.default_rng(3)).any()
    rate[100:200] = 300
    fired = np.flatnonzero(spike_counts(rate, 30, 40, np.random.default_rng(3)).sum(axis=0))
    assert (fired.min(), fired.max()) == (100, 199)
