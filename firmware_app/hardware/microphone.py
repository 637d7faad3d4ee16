"""The thread that owns the room's microphone. It keeps octave powers only: each block of sound is dropped."""

import threading
import time
from collections import deque
from contextlib import closing

import alsaaudio
import numpy as np

from dsp.room import OCTAVES_HZ
from dsp.scales import Floats, to_db
from dsp.stimuli import RATE_HZ
from firmware_app.errors import Fault
from firmware_app.hardware.alsa import describe
from firmware_app.hardware.mixer import capture_gains

_BLOCK_FRAMES = 4800
_BLOCKS_KEPT = 50
_TICK_S, _RETRY_S = 0.02, 1.0
_STALE_S = 0.5
_WINDOW = np.sqrt(8 / 3) * np.hanning(_BLOCK_FRAMES)  # of unit power, and it keeps a hum out of other octaves
_OCTAVES_AWAY = np.log2(np.fft.rfftfreq(_BLOCK_FRAMES, 1 / RATE_HZ).clip(1) / np.c_[list(OCTAVES_HZ)])


def octave_powers(block: Floats) -> Floats:
    """A full-scale sine has a power of 1."""
    return np.asarray(
        (np.abs(_OCTAVES_AWAY) < 0.5) @ np.abs(np.fft.rfft(block * _WINDOW) * 2 / len(block)) ** 2
    )


class AlsaMicrophone:
    def __init__(self, device: str) -> None:
        self.problem: Fault | None = None
        self.identity = ""
        self.gains: dict[str, list[int]] | None = None  # at which its capture controls are held
        self._device = device
        self._mixer: str | None = None
        self._blocks: deque[Floats] = deque(maxlen=_BLOCKS_KEPT)
        self._read_s = 0.0
        self._closing = threading.Event()
        threading.Thread(target=self._run, name="microphone", daemon=True).start()

    def read_gains(self) -> dict[str, list[int]]:
        return capture_gains(self._mixer, self.gains) if self._mixer else {}

    def levels_dbfs(self, duration_s: float) -> tuple[float, ...] | None:
        """By octave, over the time that has just passed. None unless it was listening throughout."""
        wanted, blocks = 1 + round(duration_s * RATE_HZ / _BLOCK_FRAMES), list(self._blocks)
        if len(blocks) < wanted or time.monotonic() > self._read_s + _STALE_S:
            return None
        return tuple(to_db(np.mean(blocks[-wanted:], axis=0)).tolist())

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._listen()
            except (alsaaudio.ALSAAudioError, Fault) as error:
                why = error.cause if isinstance(error, Fault) else error
                self.problem = Fault(f"the microphone cannot be read ({why})", "plug it in again")
                self._blocks.clear()
                self._closing.wait(_RETRY_S)

    def _listen(self) -> None:
        wanted = {"rate": RATE_HZ, "channels": 1, "format": alsaaudio.PCM_FORMAT_S32_LE}
        opening = alsaaudio.PCM_CAPTURE, alsaaudio.PCM_NONBLOCK
        with closing(
            alsaaudio.PCM(*opening, device=self._device, periodsize=1024, periods=32, **wanted)
        ) as pcm:
            if not wanted.items() <= pcm.info().items():
                raise Fault("it gives no 48 kHz mono, so name it as plughw:CARD=name", "")
            self.identity, self._mixer = describe(self._device, pcm.info())
            unused, self._read_s, checked_s = b"", time.monotonic(), 0.0
            while not self._closing.is_set():
                frames, data = pcm.read()
                unused += data if frames > 0 else b""
                if len(unused) >= 4 * _BLOCK_FRAMES:
                    self._blocks.append(octave_powers(np.frombuffer(unused, "<i4", _BLOCK_FRAMES) / 2**31))
                    unused, self._read_s, self.problem = unused[4 * _BLOCK_FRAMES :], time.monotonic(), None
                elif frames <= 0:
                    if time.monotonic() > self._read_s + 2 * _RETRY_S:
                        raise Fault("it has stopped", "")
                    self._closing.wait(_TICK_S)
                if self.gains and time.monotonic() > checked_s + _RETRY_S:
                    if self.read_gains() != self.gains:
                        raise Fault("its gain cannot be set as it was calibrated", "")
                    checked_s = time.monotonic()
