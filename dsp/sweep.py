"""The continuous sound of a Fast PTC, rendered a period at a time.

Each period has noise of its own, which fades in while the last period's fades out, at constant power.
The fade is over before the tone starts, so the tone is judged in a masker of one frequency and level.
"""

import numpy as np

from dsp import synthesis
from dsp.ear import tone_db_spl
from dsp.limits import NOISE_CREST_DB
from dsp.noises import summed_db_spl
from dsp.render import Renderer
from dsp.scales import Floats, to_pa
from dsp.sound import Sound, peak, silence
from dsp.stimuli import CHANNEL, OTHER, PERIOD_S, TONE_S, Ear, Noise, Pulse
from dsp.synthesis import frames

EBB_DB = 0.7
"""A period's level is exact, but a window across periods can read this much higher."""

_PERIOD = frames(PERIOD_S)
_FADE = frames(0.04)
_FADE_IN = np.sin(np.pi / 2 * (np.arange(_FADE) + 0.5) / _FADE) ** 2
_RISE, _FALL = np.sin(np.pi / 2 * _FADE_IN), np.cos(np.pi / 2 * _FADE_IN)
_DRAWS = 30


class SweepRenderer:
    """One sweep's blocks, to be played back to back, with `close` last."""

    def __init__(self, renderer: Renderer, rng: np.random.Generator) -> None:
        self._renderer = renderer
        self._rng = rng
        self._fading_pa = silence(_FADE)

    def render(self, pulse: Pulse) -> Sound:
        signal_pa, masker_pa, fading_pa = silence(_PERIOD), silence(_PERIOD), silence(_FADE)
        wave = synthesis.pulse(pulse.tone.freq_hz, TONE_S) * to_pa(tone_db_spl(pulse.tone))
        start = (_PERIOD - len(wave)) // 2
        signal_pa[start : start + len(wave), CHANNEL[pulse.ear]] = wave

        masker_pa[:_FADE] = self._fading_pa
        for ear, noises in ((pulse.ear, (pulse.masker, *pulse.noises)), (OTHER[pulse.ear], pulse.other_ear)):
            if noises:
                joined = self._joined(ear, noises)
                masker_pa[:, CHANNEL[ear]] = joined[:_PERIOD]
                fading_pa[:, CHANNEL[ear]] = joined[_PERIOD:] * _FALL
        self._fading_pa = fading_pa
        return Sound(signal_pa, masker_pa)

    def close(self) -> Sound:
        """The last noise's fade, and silence to make up a period."""
        masker_pa = silence(_PERIOD)
        masker_pa[:_FADE], self._fading_pa = self._fading_pa, silence(_FADE)
        return Sound(silence(_PERIOD), masker_pa)

    def _joined(self, ear: Ear, noises: tuple[Noise, ...]) -> Floats:
        """The fading noise plus a new one, which runs a fade past the period. The period's level is exact."""
        old = self._fading_pa[:, CHANNEL[ear]]
        rms_pa = to_pa(summed_db_spl(noises))
        wanted = max(_PERIOD * rms_pa**2 - float(old @ old), _PERIOD * rms_pa**2 / 2)
        for _ in range(_DRAWS):
            wave = self._renderer.steady_noise(ear, noises, _PERIOD + _FADE, self._rng)
            wave[:_FADE] *= _RISE
            energy, shared = wave[:_PERIOD] @ wave[:_PERIOD], wave[:_FADE] @ old
            wave *= (np.sqrt(shared**2 + energy * wanted) - shared) / energy
            wave[:_FADE] += old
            if peak(wave) <= rms_pa * 10 ** (NOISE_CREST_DB / 20):
                break
        return wave
