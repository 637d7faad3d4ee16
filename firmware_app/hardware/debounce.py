"""From the edges of two bouncing contacts to presses. Pure logic: the caller brings the time.

A press begins at the first closing, so the shortest tap counts and is timed truly. It ends once the
contact has stayed open for a while, so bounce at either end adds nothing. It is reported only when
the other button can no longer join it: two buttons mean "stop", and neither is then an answer.
"""

from dataclasses import dataclass

from firmware_app.hardware.ports import BUTTONS, Button, Patient, Press

BOUNCE_S = 0.03
CHORD_S = 0.2


@dataclass
class _Contact:
    closed: bool = False
    down_s: float | None = None
    opened_s: float = 0.0
    unreported: bool = False


class Debouncer:
    def __init__(self, patient: Patient) -> None:
        self.presses: dict[Button, int] = dict.fromkeys(BUTTONS, 0)
        self._patient = patient
        self._contacts = {button: _Contact() for button in BUTTONS}
        self._chord = False

    def held_since_s(self, button: Button) -> float | None:
        contact = self._contacts[button]
        return contact.down_s if contact.closed else None

    def found_closed(self, button: Button, at_s: float) -> None:
        """A button that is down from the start is held, and was never pressed."""
        self._contacts[button] = _Contact(closed=True, down_s=at_s)

    def edge(self, button: Button, closed: bool, at_s: float) -> None:
        self.tick(at_s)
        contact = self._contacts[button]
        if closed == contact.closed:
            return
        contact.closed = closed
        if not closed:
            contact.opened_s = at_s
            return
        if contact.down_s is None:
            contact.down_s, contact.unreported = at_s, True
            self.presses[button] += 1
        if all(each.closed for each in self._contacts.values()):
            for each in self._contacts.values():
                each.unreported = False
            if not self._chord:
                self._chord = True
                self._patient.pressed_both()

    def tick(self, now_s: float) -> float | None:
        """Report what has become certain. Returns when to call again, if anything is still open."""
        due_s = []
        for button, contact in sorted(self._contacts.items(), key=lambda item: item[1].down_s or 0.0):
            if contact.down_s is None:
                continue
            released = not contact.closed and now_s >= contact.opened_s + BOUNCE_S
            if contact.unreported and (released or now_s >= contact.down_s + CHORD_S):
                contact.unreported = False
                self._patient.pressed(Press(button, contact.down_s))
            if released:
                contact.down_s, self._chord = None, False
                continue
            if contact.unreported:
                due_s.append(contact.down_s + CHORD_S)
            if not contact.closed:
                due_s.append(contact.opened_s + BOUNCE_S)
        return min(due_s, default=None)
