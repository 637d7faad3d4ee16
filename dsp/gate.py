"""The one gate before the card: pressure in, 24-bit samples out.

It trusts no description. It measures the sound itself, and refuses what is not finite, passes the ceiling or
a limit of comfort, or would clip. It never turns a sound down, since the wrong level would then be booked.
"""

from functools import lru_cache
from typing import NewType

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dsp import synthesis
from dsp.calibration import Calibration
from dsp.comfort import load, load_per_power
from dsp.ear import map_db_spl
from dsp.scales import Floats, to_db, to_db_spl, to_pa
from dsp.sound import Sound, loudest_rms, peak, silence
from dsp.stimuli import (
    CHANNEL,
    EARS,
    LOUDEST_BY_BONE_DB_HL,
    RATE_HZ,
    VIBRATOR_CHANNEL,
    Ceiling,
    Comfort,
    Ear,
    Tone,
)

Samples = NewType("Samples", NDArray[np.int32])
"""`(frames, 2)`, left then right, in steps of `1 / FULL_SCALE`, with a third column if the vibrator has a
part in it. Only this module makes them."""

FULL_SCALE = 2**23
PEAK_ALLOWANCE_DB = 15.0
DELAY_FRAMES = 1024
"""The equaliser delays a sound by this much, and makes it twice this much longer."""

MAX_REFERENCE_DBFS = -30.0
"""A tone for the sound level meter is played before its level is known, so it has a cap of its own."""

_TONE_WINDOW_S = 0.1
_SIZES_KEPT = 2
_ONE_DRAW_DB = 0.5  # a limit of comfort can be steep, and a noise's spectrum differs from draw to draw
_MEASURING_ERROR_DB = 0.05
"""A pulse's frequency is measured to within half a hertz, and the MAP is steep at the low end."""


class Barred(ValueError):
    """A sound that must not be played."""


class Gate:
    def __init__(self, calibration: Calibration, comfort: Comfort = ()) -> None:
        self.comfort, self._calibration = comfort, calibration
        self._equalisers = {ear: _equaliser(calibration.gain_per_pa[ear]) for ear in EARS}
        self._response = lru_cache(_SIZES_KEPT)(lambda ear, size: fft.rfft(self._equalisers[ear], size))

    def admit(self, sound: Sound, ceiling: Ceiling, rng: np.random.Generator) -> Samples:
        return _quantise(self.equalise(sound, ceiling), rng)

    def equalise(self, sound: Sound, ceiling: Ceiling) -> Floats:
        length = len(sound.signal_pa) + 2 * DELAY_FRAMES
        size = fft.next_fast_len(length, real=True)
        drive = silence(length)
        check_levels(sound, ceiling, self.comfort)
        for ear in EARS:
            signal_pa, masker_pa = sound.signal_pa[:, CHANNEL[ear]], sound.masker_pa[:, CHANNEL[ear]]
            if signal_pa.any() or masker_pa.any():
                spectrum = fft.rfft(signal_pa + masker_pa, size) * self._response(ear, size)
                drive[:, CHANNEL[ear]] = fft.irfft(spectrum, size)[:length]
        if (by_bone := sound.by_bone) is None:
            return drive
        if not self._calibration.vibrator_db_hl:
            raise Barred("the vibrator is not calibrated")
        if by_bone.any():
            full_scale_db_hl = self._calibration.by_bone_db_hl(round(_pitch_hz(by_bone)))
            by_bone = by_bone / (np.sqrt(2) * to_pa(full_scale_db_hl))
        return np.column_stack([drive, np.pad(by_bone, DELAY_FRAMES)])


class GateStream:
    """One continuous sound through the gate, a block at a time."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._tail = silence(2 * DELAY_FRAMES)

    def admit(self, block: Sound, ceiling: Ceiling, rng: np.random.Generator) -> Samples:
        """As many frames as the block has."""
        drive = self._gate.equalise(block, ceiling)
        drive[: len(self._tail)] += self._tail
        self._tail = drive[len(block.signal_pa) :]
        return _quantise(drive[: len(block.signal_pa)], rng)

    def close(self, rng: np.random.Generator) -> Samples:
        return _quantise(self._tail, rng)


def dither(length: int, rng: np.random.Generator) -> Samples:
    """What the card plays between sounds: a DAC that mutes on zeros would give the tones away."""
    return _quantise(silence(length), rng)


def reference_tone(
    ear: Ear | None, freq_hz: float, level_dbfs: float, duration_s: float, rng: np.random.Generator
) -> Samples:
    """A steady tone in dB full scale, for an earphone that is on the coupler, or else for the vibrator."""
    if not level_dbfs <= MAX_REFERENCE_DBFS:
        raise Barred(f"a calibration tone is {MAX_REFERENCE_DBFS:g} dBFS at most")
    if not (100 <= freq_hz <= 10_000 and 0.1 <= duration_s <= 10):
        raise Barred("a calibration tone lies between 100 and 10000 Hz, and lasts 0.1 to 10 s")
    wave = synthesis.pulse(freq_hz, duration_s) * 10 ** (level_dbfs / 20) / np.sqrt(2)
    drive = np.zeros((len(wave), 2 if ear else 3), order="F")
    drive[:, CHANNEL[ear] if ear else VIBRATOR_CHANNEL] = wave
    return _quantise(drive, rng)


def check_levels(sound: Sound, ceiling: Ceiling, comfort: Comfort = ()) -> None:
    for ear in EARS:
        tone_pa, noise_pa = sound.signal_pa[:, CHANNEL[ear]], sound.masker_pa[:, CHANNEL[ear]]
        waves = (tone_pa, noise_pa, sound.by_bone)
        if not all(np.isfinite(wave).all() for wave in waves if wave is not None):
            raise Barred(f"the sound for the {ear} ear is not finite")
        levels = _noise_levels(noise_pa, ceiling, comfort, ear) if noise_pa.any() else []
        if tone_pa.any():
            freq_hz = _pitch_hz(tone_pa)
            in_hl = tone_pa / 10 ** (map_db_spl(freq_hz) / 20)
            levels += _tone_levels(in_hl, freq_hz, ceiling.tone_db_hl, comfort, ear)
        if sound.by_bone is not None and sound.by_bone.any():
            if (freq_hz := _pitch_hz(sound.by_bone)) not in LOUDEST_BY_BONE_DB_HL:
                raise Barred(f"the vibrator does not play {freq_hz:g} Hz")
            most_db_hl = min(ceiling.tone_db_hl, LOUDEST_BY_BONE_DB_HL[round(freq_hz)])
            levels += _tone_levels(sound.by_bone, freq_hz, most_db_hl, comfort, ear)
        for name, level_db, limit_db in levels:
            if level_db > limit_db + _MEASURING_ERROR_DB:
                raise Barred(f"the {name} in the {ear} ear is {level_db - limit_db:.2f} dB over its limit")


_Levels = list[tuple[str, float, float]]
"""Each measure's name, its level and its limit."""


def _noise_levels(noise_pa: Floats, ceiling: Ceiling, comfort: Comfort, ear: Ear) -> _Levels:
    level_db_spl, most_db_spl = to_db_spl(loudest_rms(noise_pa)), ceiling.noise_db_spl
    if comfort:
        size = fft.next_fast_len(len(noise_pa), real=True)
        power = np.abs(fft.rfft(noise_pa.astype(np.float32), size)) ** 2
        weight = load_per_power(comfort, ear)[np.arange(len(power)) * RATE_HZ // size]
        most_db_spl = min(most_db_spl, _ONE_DRAW_DB - float(to_db(np.average(weight, weights=power))))
    return [
        ("noise", level_db_spl, most_db_spl),
        ("noise's peak", to_db_spl(peak(noise_pa)), most_db_spl + PEAK_ALLOWANCE_DB),
    ]


def _tone_levels(wave: Floats, freq_hz: float, most_db_hl: float, comfort: Comfort, ear: Ear) -> _Levels:
    """The RMS over whole cycles of the loudest pulse, and the peak. In this wave 20 µPa is 0 dB HL."""
    window = round(np.ceil(_TONE_WINDOW_S * freq_hz) * RATE_HZ / freq_hz)
    most_db_hl = min(most_db_hl, _ONE_DRAW_DB - float(to_db(load(comfort, ear, [Tone(freq_hz, 0.0)]))))
    return [
        ("tone", to_db_spl(loudest_rms(wave, window)), most_db_hl),
        ("tone's peak", to_db_spl(peak(wave)), most_db_hl + PEAK_ALLOWANCE_DB),
    ]


def _pitch_hz(wave: Floats) -> float:
    """To the nearest hertz."""
    size = RATE_HZ * (1 + len(wave) // RATE_HZ)
    return float(max(20, round(np.abs(fft.rfft(wave.astype(np.float32), size)).argmax() * RATE_HZ / size)))


def _quantise(drive: Floats, rng: np.random.Generator) -> Samples:
    """With triangular dither, which is the difference of two even draws."""
    steps = drive * FULL_SCALE
    steps += np.subtract(*rng.random((2, *drive.shape[::-1]), np.float32)).T
    if not peak(steps) < FULL_SCALE - 1:
        raise Barred("the sound would clip")
    return Samples(np.rint(steps, out=steps).astype(np.int32, order="C"))


def _equaliser(gain_per_pa: Floats) -> Floats:
    """A linear-phase filter, so that the TEN keeps the phases that give it a low crest factor."""
    response = np.roll(fft.irfft(gain_per_pa), DELAY_FRAMES)[: 2 * DELAY_FRAMES + 1]
    from_centre = np.abs(np.linspace(-1, 1, len(response)))
    return np.asarray(response * np.sin(np.pi / 2 * np.minimum(1, 2 - 2 * from_centre)) ** 2)
