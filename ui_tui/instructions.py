"""What the patient is told before each task. The hearing aids are out, so it is shown in large letters."""

from typing import NamedTuple

from firmware_app.records.result import Task


class Card(NamedTuple):
    """`lines` are for the patient, and fit an 80 by 24 terminal. `words` say the same in full."""

    lines: tuple[str, ...]
    words: str


_LISTENING: dict[Task, tuple[Card, ...]] = {
    "tones": (
        Card(
            ("Listen for", "3 soft beeps.", "Sometimes there", "are none."),
            "You will hear three soft beeps, or nothing. The beeps may be high or low, and very faint.",
        ),
    ),
    "tone_in_noise": (
        Card(
            ("Listen for 3 beeps", "in a rushing noise.", "Sometimes there", "are none."),
            "You will hear a rushing noise, with or without three beeps inside it. Now and then the beeps "
            "come with no noise: they count too.",
        ),
    ),
    "three_sounds": (
        Card(
            ("1: the beeps", "2: a noise", "3: noise again.", "Beeps in 3?"),
            "You will hear three sounds: the beeps alone, the noise alone, then the noise again. "
            "Were the beeps in the third?",
        ),
        Card(
            ("Now and then there", "is just one turn", "with no noise.", "Beeps in it?"),
            "Now and then there is just one turn, with no noise, and only the third light comes on. "
            "Answer in the same way: were there beeps?",
        ),
    ),
    "tracking": (
        Card(
            ("The beeps go on.", "A noise", "comes and goes."),
            "The beeps go on for a few minutes. A noise grows until it hides them, then fades again.",
        ),
    ),
}
_HOLDING = Card(
    ("Hold YES while", "you hear beeps.", "Let go when", "they are gone."),
    "Hold YES down for as long as you hear the beeps. Let go as soon as they are gone, and press again as "
    "soon as they are back.",
)
_OTHER_NOISE = Card(
    ("A noise may swell", "or come in the", "other ear.", "Ignore it."),
    "At first a noise may slowly swell: it needs no answer. Ignore any noise in your other ear, too.",
)
_BOTH_BUTTONS = Card(
    ("Too loud?", "Press both buttons", "to stop the sound."),
    "If anything is too loud, press both buttons together, and the sound stops.",
)
_TELL_US = Card(
    ("Too loud?", "Tell us at once."),
    "If anything is too loud, tell us or give the sign that we agreed, and we stop the sound.",
)


def cards(task: Task, *, lights: bool, technician: bool) -> tuple[Card, ...]:
    """Without `lights` the screen gives the cue. With `technician` the patient has no buttons."""
    verb = "say" if technician else "press"
    cue, cue_in_full = ("the light", "the answer light") if lights else ("ANSWER", "ANSWER on this screen")
    where = " in the third sound" if task == "three_sounds" else ""
    answering = Card(
        (f"Wait for {cue}.", f"Beeps: {verb} YES", f"None: {verb} NO"),
        f"Wait for {cue_in_full}. Then {verb} YES if you heard the beeps{where}, however faintly, "
        "and NO if you did not.",
    )
    return (
        *_LISTENING[task],
        _HOLDING if task == "tracking" else answering,
        _OTHER_NOISE,
        _TELL_US if technician else _BOTH_BUTTONS,
    )
