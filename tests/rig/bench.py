"""The daemon on the pretend card and pins, through the real libasound and gpiozero."""

import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from dsp.earphones import Reading
from firmware_app import protocol
from tests.rig.process import ROOT, Daemon, wait_for

HERE = Path(__file__).parent
YES, NO, ANSWER, INTERVALS = 17, 27, 22, (23, 24, 25)
LIGHTS = f"[lights]\nanswer_pin = {ANSWER}\ninterval_pins = {list(INTERVALS)}\n"
DITHER = 1 / 2**23
MIC_FULL_SCALE_DB_SPL = 112
VIBRATOR_DB_HL = {500: 70, 1000: 85, 2000: 82, 4000: 78}

# What the pretend HDA200s read in the coupler at full scale. The two differ, as real ones do.
FREQS_HZ = (250, 500, 1000, 2000, 3000, 4000, 6000, 8000)
FULL_SCALE_DB_SPL = {
    "right": (126, 126, 125, 123, 124, 125, 127, 126),
    "left": (122, 122, 122, 120, 121, 123, 124, 124),
}
READINGS = tuple(
    Reading(ear, freq_hz, -40.0, level_db - 40.0)
    for ear, levels_db in FULL_SCALE_DB_SPL.items()
    for freq_hz, level_db in zip(FREQS_HZ, levels_db, strict=True)
)


def build(folder):
    """Compile the plugins, and make the pin factory an entry point of whatever has `folder` on its path."""
    for name in ("simcard", "simmixer"):
        command = ["gcc", "-O2", "-shared", "-fPIC", "-DPIC", HERE / f"{name}.c", "-lasound", "-o"]
        subprocess.run([*command, folder / f"{name}.so"], check=True)
    info = folder / "rigpins-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rigpins\nVersion: 0\n")
    (info / "entry_points.txt").write_text("[gpiozero_pin_factories]\nrig = tests.rig.rigpins:RigFactory\n")
    return folder


class Bench(Daemon):
    """`card` holds the options of simcard.c, and `buttons` more settings for that table."""

    def __init__(
        self,
        built,
        device="sim",
        buttons="",
        lights=LIGHTS,
        mixer=False,
        factory="rig",
        outputs=2,
        mic=False,
        **card,
    ):
        super().__init__(
            f'[audio]\ndevice = "{device}"\nchannels = {outputs}\n'
            + '[microphone]\ndevice = "mic"\n' * mic
            + f'[buttons]\npin_factory = "{factory}"\n{buttons}\n{lights}'
        )
        self.outputs, self.mic = card.setdefault("channels", outputs), self.folder / "mic"
        self.mic.mkdir()
        (self.mic / "mixer").write_text("200 200 1 1 0")
        self.format = card.get("format", "S32_LE")
        self.mixer = self.folder / "mixer"
        self.mixer.write_text("180 177 1 1 0")
        options = "; ".join(f'{key} "{value}"' for key, value in {"dir": self.folder, **card}.items())
        (self.folder / "alsa.conf").write_text(
            f'pcm_type.simcard {{ lib "{built}/simcard.so" }}\n'
            f'ctl_type.simmixer {{ lib "{built}/simmixer.so" }}\n'
            f"pcm.sim {{ type simcard; {options} }}\n"
            f"pcm.other {{ type simcard; {options} }}\n"
            f'pcm.mic {{ type simcard; dir "{self.mic}"; channels "1" }}\n'
            f'ctl.mic {{ type simmixer; file "{self.mic}/mixer"; capture 1 }}\n'
            'pcm.converted { type plug; slave.pcm "sim" }\n'
            'pcm.alias "converted"\n'
            'pcm.!default "sim"\n' + (f'ctl.sim {{ type simmixer; file "{self.mixer}" }}\n' if mixer else "")
        )
        self.environment = {
            "PYTHONPATH": f"{ROOT}:{built}",
            "ALSA_CONFIG_PATH": str(self.folder / "alsa.conf"),
            "RIGPINS_SOCKET": str(self.folder / "pins.sock"),
        }
        self._pins = None

    def kill(self, *arguments):
        code = super().kill(*arguments)
        if self._pins:
            with suppress(BrokenPipeError):
                self._pins.close()
        self._pins = None
        return code

    def calibrate(self):
        self.ask(protocol.Calibrate("HDA200", None, READINGS), protocol.Calibrations)
        return self

    # The pins

    def pin(self, verb, number):
        """The pin's level, and the time."""
        if self._pins is None:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self.environment["RIGPINS_SOCKET"])
                self._pins = connection.makefile("rw")
        self._pins.write(f"{verb} {number}\n")
        self._pins.flush()
        word, *rest = self._pins.readline().split()
        assert word == "ok", rest
        return int(rest[0]), float(rest[1])

    def lit(self, number=ANSWER):
        return bool(self.pin("get", number)[0])

    def tap(self, button, duration_s=0.01):
        self.pin("press", button)
        time.sleep(duration_s)
        self.pin("release", button)

    def answer(self, button):
        """Answer the open or the next question, and wait until that is acknowledged."""
        asked = self.until_asked()
        self.tap(button)
        return self.until(lambda status: status.question != asked.question)

    # The card

    def events(self, name=None):
        """Monotonic time, name and frame."""
        lines = [line.split() for line in (self.folder / "events.log").read_text().splitlines()]
        return [(float(when), what, int(frame)) for when, what, frame in lines if name in (None, what)]

    @property
    def frames(self):
        return (self.folder / "played.raw").stat().st_size // (
            self.outputs * (3 if self.format == "S24_3LE" else 4)
        )

    def played(self, start=0, stop=None):
        """`(frames, outputs)` in full scales."""
        width = 3 if self.format == "S24_3LE" else 4
        count = ((self.frames if stop is None else stop) - start) * self.outputs * width
        raw = np.fromfile(self.folder / "played.raw", np.uint8, count, offset=start * self.outputs * width)
        words = np.zeros((len(raw) // width, 4), np.uint8)
        if self.format == "S32_LE":
            words[:] = raw.reshape(-1, 4)
        else:
            words[:, 1:] = raw.reshape(-1, width)[:, :3]
        return words.view("<i4").reshape(-1, self.outputs) / 2**31

    def sounding(self):
        frames = self.frames
        return frames > 0 and np.abs(self.played(max(0, frames - 480), frames)).max() > DITHER

    def until_sounding(self):
        wait_for(self.sounding, tick_s=0.002)

    def listen(self, duration_s):
        """What the card plays next."""
        start = self.frames
        stop = start + round(duration_s * 48_000)
        wait_for(lambda: self.frames >= stop)
        return self.played(start, stop)

    def silent(self):
        """Whether the card now plays dither alone, for longer than any gap in an exam."""
        self.listen(0.3)
        return np.abs(self.listen(3.0)).max() <= DITHER

    def plug(self, plugged):
        flag = self.folder / "unplugged"
        flag.unlink() if plugged else flag.touch()

    def starve(self):
        flag = self.folder / "starve"
        flag.touch()
        wait_for(lambda: not flag.exists(), tick_s=0.001)

    # The microphone

    def fill_room(self, octaves_db_spl):
        """With a tone in the middle of each octave, so that every band's level is known exactly."""
        time_s = np.arange(48_000) / 48_000
        wave = sum(
            10 ** ((db_spl - MIC_FULL_SCALE_DB_SPL) / 20) * np.sin(2 * np.pi * freq_hz * time_s)
            for freq_hz, db_spl in octaves_db_spl.items()
        )
        (2**31 * (wave + 0 * time_s)).astype("<i4").tofile(self.mic / "next.raw")
        (self.mic / "next.raw").replace(self.mic / "room.raw")
