"""The devices that the settings name. A driver is imported only where it is used."""

from firmware_app.config import Config, Simulation
from firmware_app.errors import Declined, declining
from firmware_app.hardware.ports import Devices, PressSink


def open_devices(config: Config, patient: PressSink) -> Devices:
    if config.simulation:
        return _simulated(config.simulation, patient)
    try:
        return _real(config, patient)
    except ImportError as error:
        raise Declined(f"{error.name} is not installed: install edgetone[appliance]") from None


def _real(config: Config, patient: PressSink) -> Devices:
    from firmware_app.hardware.box import KeyboardBox
    from firmware_app.hardware.microphone import AlsaMicrophone
    from firmware_app.hardware.player import Player

    output = Player(config.audio.device, config.audio.channels)
    microphone = AlsaMicrophone(config.microphone.device) if config.microphone else None
    if config.buttons.source == "keyboard":
        keyboard = KeyboardBox(patient, lambda: output.speed)
        return Devices(output, keyboard, keys=keyboard, microphone=microphone)
    from firmware_app.hardware.gpio import GpioBox

    box = GpioBox(config.buttons, config.lights, patient, lambda: output.speed)
    return Devices(output, box, microphone=microphone)


def _simulated(simulation: Simulation, patient: PressSink) -> Devices:
    from firmware_app.hardware.simulated import SimulatedBox, SimulatedOutput
    from firmware_app.listeners import Listener, load_listener
    from firmware_app.listeners.demo import demo_patient

    @declining()
    def make_listener() -> Listener:
        return load_listener(simulation.listener) if simulation.listener else demo_patient(simulation.seed)

    box = SimulatedBox(make_listener, simulation.speed, patient)
    return Devices(SimulatedOutput(simulation.speed), box, ears=box)
