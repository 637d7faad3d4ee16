import numpy as np
import pytest

from edgetone_lab.spif.nal_rp import NO_GAIN
from edgetone_lab.spif.sound import at_eardrum
from edgetone_lab.spif.speech import cut_word


@pytest.mark.parametrize("rate_hz", [16_000, 44_100])
@pytest.mark.parametrize(
    ("freq_hz", "aid_db", "eardrum_db_spl"),
    [(250, NO_GAIN, 60.2), (3000, NO_GAIN, 76.4), (1000, {500: 10.0, 2000: 30.0}, 60 + 20 + 2.7)],
)
def test_a_tone_at_60_db_gets_the_aids_gain_and_the_outer_ears(rate_hz, freq_hz, aid_db, eardrum_db_spl):
    tone = 0.3 * np.sin(2 * np.pi * freq_hz * np.arange(rate_hz) / rate_hz)
    word = cut_word("tone", "abc", [(0.2, 0.3), (0.3, 0.4), (0.4, 0.5)], tone, rate_hz)
    pressure_pa = at_eardrum(word, 60, aid_db)
    assert len(pressure_pa) == 32_000
    assert 20 * np.log10(pressure_pa[6000:26_000].std() / 20e-6) == pytest.approx(eardrum_db_spl, abs=0.1)
