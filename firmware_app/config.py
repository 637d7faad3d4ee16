"""The daemon's settings: one TOML file, in which every key has a default and an unknown one is refused."""

import socket
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from firmware_app.errors import Declined
from firmware_app.protocol import DEFAULT_SOCKET

Pin = Annotated[int, Meta(ge=0, le=53)]
Seconds = Annotated[float, Meta(gt=0, le=3600)]
Text = Annotated[str, Meta(min_length=1)]
Name = Annotated[str, Meta(max_length=80, pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z")]


class Audio(Struct, frozen=True, forbid_unknown_fields=True):
    """`channels` are left, right, the bone vibrator, and any more that the card must be opened with."""

    device: Text = "hw:CARD=DAC"
    channels: Annotated[int, Meta(ge=2, le=8)] = 2


class Microphone(Struct, frozen=True, forbid_unknown_fields=True):
    device: Text


class Buttons(Struct, frozen=True, forbid_unknown_fields=True):
    """`chip` is lgpio's gpiochip number, for a board whose header cannot be found by its label.

    With the `keyboard` source, a terminal relays the patient's keys, and no pin or light is used.
    """

    source: Literal["gpio", "keyboard"] = "gpio"
    pin_factory: Text = "lgpio"
    yes_pin: Pin = 17
    no_pin: Pin = 27
    chip: Annotated[int, Meta(ge=0)] | None = None
    stuck_s: Seconds = 10.0
    answer_timeout_s: Seconds = 30.0


class Lights(Struct, frozen=True, forbid_unknown_fields=True):
    answer_pin: Pin | None = None
    interval_pins: Annotated[tuple[Pin, ...], Meta(max_length=3)] = ()

    @property
    def pins(self) -> tuple[int, ...]:
        return self.interval_pins if self.answer_pin is None else (*self.interval_pins, self.answer_pin)


class Clinic(Struct, frozen=True, forbid_unknown_fields=True):
    """`name` and `box`, by default the host's name, head each report. The patient's page has the `contact`.

    `instructions_dir` is relative to the settings file's folder.
    """

    name: Name = ""
    box: Name = ""
    contact: Name = ""
    instructions_dir: Text = "instructions"


class Simulation(Struct, frozen=True, forbid_unknown_fields=True):
    """`speed` is 1 for real time, and 0 for as fast as possible."""

    speed: Annotated[float, Meta(ge=0, le=10_000)] = 1.0
    seed: Annotated[int, Meta(ge=0)] = 0
    listener: Annotated[str, Meta(pattern=r"^[\w.]+:\w+$")] | None = None


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    socket: Text = DEFAULT_SOCKET
    state_dir: Text = "/var/lib/edgetone"
    audio: Audio = Audio()
    microphone: Microphone | None = None
    buttons: Buttons = Buttons()
    lights: Lights = Lights()
    clinic: Clinic = Clinic()
    simulation: Simulation | None = None

    def __post_init__(self) -> None:
        pins = [self.buttons.yes_pin, self.buttons.no_pin, *self.lights.pins]
        for pin in pins:
            if pins.count(pin) > 1:
                raise ValueError(f"pin {pin} is given two jobs")


def load_config(path: Path) -> Config:
    try:
        config = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Config)
    except OSError as error:
        raise Declined(f"cannot read the settings in {path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError) as error:
        cause = str(error).replace("Object contains unknown field", "unknown setting").replace("`$.", "`")
        raise Declined(f"{path}: {cause}") from None
    cards = path.absolute().parent / config.clinic.instructions_dir
    box = config.clinic.box or socket.gethostname()
    return replace(config, clinic=replace(config.clinic, box=box, instructions_dir=str(cards)))
