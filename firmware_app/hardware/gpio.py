"""The patient's box on gpiozero: two switches to ground, and the cue lights.

One exception in a callback kills lgpio's only callback thread, so the callbacks only enqueue.
"""

import logging
import queue
import threading
import time
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from gpiozero import DigitalInputDevice, DigitalOutputDevice

from dsp.sound import Sound
from firmware_app.config import Buttons, Lights
from firmware_app.errors import Fault
from firmware_app.hardware.debounce import Debouncer
from firmware_app.hardware.ports import Button, Patient

log = logging.getLogger(__name__)


class GpioBox:
    def __init__(self, buttons: Buttons, lights: Lights, patient: Patient) -> None:
        self.problem: Fault | None = None
        self.has_lights = bool(lights.pins)
        self._buttons, self._lights = buttons, lights
        self._debouncer = Debouncer(patient)
        self.presses = self._debouncer.presses
        self._edges: queue.SimpleQueue[tuple[Button, bool, float]] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._factory: Any = None
        self._devices: dict[int, Any] = {}
        self.mend()
        threading.Thread(target=self._debounce, name="buttons", daemon=True).start()

    def mend(self) -> None:
        with self._lock:
            if self._factory is not None:
                return
            try:
                self._claim()
                self.problem = None
            except Exception as error:  # each pin factory has errors of its own
                self.close()
                self.problem = Fault(
                    f"the pins cannot be used through the factory {self._buttons.pin_factory!r} ({error})",
                    "check pin_factory, chip and the pins in the settings, and that nothing else holds them",
                )
                log.error("%s", self.problem)

    def held_since_s(self, button: Button) -> float | None:
        return self._debouncer.held_since_s(button)

    def show(self, interval: int | None = None, answer: bool = False) -> None:
        cues = self._lights.interval_pins
        lit = {self._lights.answer_pin} if answer else set()
        if interval is not None and -interval <= len(cues):
            lit.add(cues[interval])
        self._light(lit)

    def show_all(self) -> None:
        self._light(set(self._lights.pins))

    def seat(self) -> None:
        pass

    def heard_trial(self, sound: Sound) -> None:
        pass

    def heard_pulse(self, sound: Sound) -> None:
        pass

    def close(self) -> None:
        with self._lock:
            self._light(set())
            while self._devices:
                self._devices.popitem()[1].close()
            if self._factory is not None:
                self._factory.close()
            self._factory = None

    def _claim(self) -> None:
        settings = self._buttons
        found = entry_points(group="gpiozero_pin_factories", name=settings.pin_factory)
        if not found:
            raise LookupError("gpiozero knows no factory of that name")
        options = {} if settings.chip is None else {"chip": settings.chip}
        self._factory = next(iter(found)).load()(**options)
        pins: dict[Button, int] = {"yes": settings.yes_pin, "no": settings.no_pin}
        for button, pin in pins.items():
            switch = self._devices[pin] = DigitalInputDevice(pin, pull_up=True, pin_factory=self._factory)
            if switch.is_active:
                self._debouncer.found_closed(button, time.monotonic())
            switch.when_activated = partial(self._edge, button, True)
            switch.when_deactivated = partial(self._edge, button, False)
        for pin in self._lights.pins:
            self._devices[pin] = DigitalOutputDevice(pin, pin_factory=self._factory)

    def _light(self, lit: set[int | None]) -> None:
        with self._lock:
            for pin in self._lights.pins:
                if pin in self._devices:
                    self._devices[pin].value = pin in lit

    def _edge(self, button: Button, closed: bool) -> None:
        self._edges.put((button, closed, time.monotonic()))

    def _debounce(self) -> None:
        due_s = None
        while True:
            try:
                edge = self._edges.get(timeout=None if due_s is None else max(0.0, due_s - time.monotonic()))
            except queue.Empty:
                due_s = self._debouncer.tick(time.monotonic())
            else:
                self._debouncer.edge(*edge)
                due_s = self._debouncer.tick(edge[2])
