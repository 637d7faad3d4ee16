"""The renderer: descriptions in, pressure at the eardrums out. Card and simulated patient share it."""

import numpy as np

from dsp import synthesis
from dsp.calibration import Calibration
from dsp.ear import tone_db_spl
from dsp.limits import NOISE_CREST_DB, NOISE_MARGIN_DB
from dsp.noises import band_bins, level_db_spl, summed_db_spl, ten_power_per_hz
from dsp.scales import Floats, to_pa
from dsp.sound import Sound, loudest_rms, peak, silence
from dsp.stimuli import CHANNEL, OTHER, RAMP_S, Band, Ear, Interval, Intervals, Noise, Swell
from dsp.synthesis import envelope, frames

_DRAWS = 30
_SWELL_HOLD_S = 0.5


class Renderer:
    """A noise depends on the generator alone, so a catch trial differs by nothing but the tone."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._ten: dict[Ear, Floats] = {}

    def interval(self, ear: Ear, interval: Interval, rng: np.random.Generator) -> Sound:
        length = frames(interval.duration_s)
        signal_pa = silence(length)
        by_bone: Floats | None = np.zeros(length) if interval.by_bone else None
        if tone := interval.tone:
            wave = synthesis.pulsed_tone(tone.freq_hz, interval.pulse_s)
            if interval.by_bone:
                by_bone = wave * to_pa(tone.level_db_hl)
            else:
                signal_pa[:, CHANNEL[ear]] = wave * to_pa(tone_db_spl(tone))
        masker_pa = self._maskers(ear, interval, envelope(length), rng)
        return Sound(signal_pa, masker_pa, (slice(0, length),), by_bone)

    def trial(self, trial: Intervals, rng: np.random.Generator) -> Sound:
        parts = [self.interval(trial.ear, interval, rng) for interval in trial.intervals]
        spans, start = [], frames(trial.lead_s)
        for part in parts:
            spans.append(slice(start, start + len(part.signal_pa)))
            start = spans[-1].stop + frames(trial.gap_s)
        by_bone = None if parts[-1].by_bone is None else np.pad(parts[-1].by_bone, (spans[-1].start, 0))
        sound = Sound(silence(spans[-1].stop), silence(spans[-1].stop), tuple(spans), by_bone)
        for span, part in zip(spans, parts, strict=True):
            sound.signal_pa[span], sound.masker_pa[span] = part.signal_pa, part.masker_pa
        return sound

    def swell(self, swell: Swell, rng: np.random.Generator) -> Sound:
        length = frames(swell.duration_s)
        gain_db = np.interp(np.arange(length), [0, length - frames(_SWELL_HOLD_S)], [-swell.rise_db, 0])
        shape = envelope(length) * 10 ** (gain_db / 20)
        return Sound(silence(length), self._maskers(swell.ear, swell, shape, rng))

    def steady_noise(
        self, ear: Ear, noises: tuple[Noise, ...], length: int, rng: np.random.Generator
    ) -> Floats:
        """The noises summed, without ramps, at exactly their summed level between where ramps would be.

        A draw with a peak or a loud stretch beyond what `dsp.limits` allows for is drawn again.
        """
        rms_pa = to_pa(summed_db_spl(noises))
        for _ in range(_DRAWS):
            wave = np.zeros(length)
            for noise in noises:
                wave += self._stretch(ear, noise, length, rng) * to_pa(level_db_spl(noise))
            steady = wave[frames(RAMP_S) : -frames(RAMP_S)]
            wave *= rms_pa / np.sqrt(steady @ steady / len(steady))
            calm = peak(wave) <= rms_pa * 10 ** (NOISE_CREST_DB / 20)
            if calm and loudest_rms(wave) <= rms_pa * 10 ** (NOISE_MARGIN_DB / 20):
                break
        return wave

    def _maskers(self, ear: Ear, sounds: Interval | Swell, shape: Floats, rng: np.random.Generator) -> Floats:
        masker_pa = silence(len(shape))
        for side, noises in ((ear, sounds.noises), (OTHER[ear], sounds.other_ear)):
            if noises:
                masker_pa[:, CHANNEL[side]] = self.steady_noise(side, noises, len(shape), rng) * shape
        return masker_pa

    def _stretch(self, ear: Ear, noise: Noise, length: int, rng: np.random.Generator) -> Floats:
        if isinstance(noise, Band):
            return np.resize(synthesis.band_noise(band_bins(noise), rng), length)
        if not noise.whole:
            return np.resize(synthesis.band_noise(band_bins(noise), rng, ten_power_per_hz(noise)), length)
        if ear not in self._ten:
            gain_per_pa = self._calibration.gain_per_pa[ear]
            self._ten[ear] = synthesis.low_crest_ten(gain_per_pa, np.random.default_rng(0))
        return np.resize(np.roll(self._ten[ear], rng.integers(len(self._ten[ear]))), length)
