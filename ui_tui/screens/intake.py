"""Intake: who is tested, and how. The audiogram follows on a screen of its own, unless it is measured."""

from msgspec.structs import replace
from textual import events, work
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from dsp.stimuli import DEFAULT_CEILING_DB, EARS, Ceiling, Ear
from edgetone.charts import freq_label
from edgetone.files import FormatError, Supplied, cells
from edgetone.records.request import MAX_NAME_CHARS, TEN_FREQS_HZ, TESTS, ExamRequest, Intake, Method, Test
from firmware_app.protocol import Exams, GetPatient, ListExams, Patient
from ui_tui import instructions, words
from ui_tui.client import DaemonError
from ui_tui.link import off_loop
from ui_tui.repeats import study_so_far
from ui_tui.screens.ceiling import RANGE, CeilingFields
from ui_tui.screens.files import typed_path
from ui_tui.screens.page import Page, job
from ui_tui.screens.thresholds import SOURCES, AudiogramScreen
from ui_tui.supplied import lowest, parse_uncomfortable
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.fields import Field, FormButton, Options, Ticks, Wheel, row
from ui_tui.widgets.panel import Words

_TESTS: dict[Test, str] = {
    "bone": "Bone",
    "screen": "Screen",
    "edge": "Edge",
    "ten": "TEN(HL)",
    "ptc": "Fast PTC",
}
_EARS: dict[tuple[Ear, ...], str] = {EARS: "Both", ("right",): "Right", ("left",): "Left"}
_CEILING_HINT = (
    f"{RANGE}. Lower it for a patient who dislikes loud sound; above {DEFAULT_CEILING_DB:g} you confirm."
)
_HINTS = {
    "patient": "The ID that the clinic files the patient under. It is printed on the report.",
    "examiner": "Your name or initials, for the report.",
    "ears": "Each ear takes about 5 to 10 minutes.",
    "better": "Ask the patient. The better ear is tested first.",
    "tests": "Bone needs the vibrator. The screen looks for a dead region, and the search "
    "finds its edges. TEN(HL) and the Fast PTC are second opinions.",
    "ten": "The frequencies of the TEN(HL) test. Each takes about a minute.",
    "always": "An ear whose thresholds suggest no dead region is passed over, unless you ask for it here.",
    "protocol": "The path of the study's protocol file, which fixes the tests and their repeats.",
    "visit": "The study's label for this visit, such as baseline.",
    "language": "Of the patient's cards. The console and the report stay in English.",
    "gap": "One known from bone-conduction tests. A remembered gap holds until you give new bone thresholds.",
    "method": "Robust is shorter, and allows for how ears differ. Published follows the 2018 paper exactly.",
    "onset": "Ask how the loss came on, or last got worse. A sudden loss is an emergency: tell a doctor now.",
    "signs": "Face weak: drooping or numb on the side of the loss. Infected: a painful, discharging ear in "
    "someone immunocompromised. Both are emergencies. Tinnitus: or pulsatile.",
    "otoscopy": "What you saw in the ears. Wax means enough to block the canal.",
    "fork": "Rinne's test at 512 Hz is negative if the fork is louder on the mastoid than beside the ear.",
    "reports": "Ask about ringing in the ears, and whether loud sounds hurt.",
    **dict.fromkeys(
        ("loud-right", "loud-left"),
        "Uncomfortable levels, if they are known: 90, or such as 500=90, 2000=100.",
    ),
    "forget": (
        "Sounds that this patient stopped as too loud stay softer in later exams, unless you forget them."
    ),
    "room": "With no microphone, a sound level meter's reading at the bed. Leave it empty if not measured.",
    "answers": "For a patient who cannot press, you key in each answer. The record says so.",
    "tone": _CEILING_HINT,
    "noise": _CEILING_HINT,
    "source": "Measuring takes about 3 minutes an ear. A recent audiogram saves that time.",
    "submit": "Take the patient's hearing aids and glasses off. No sound is played before the instructions.",
}


class IntakeScreen(Page[None]):
    BINDINGS = keys(key("ctrl+n", "submit", "Continue"))
    AUTO_FOCUS = "#patient"

    def __init__(self, study: bool = False) -> None:
        super().__init__()
        self._study = study
        self.heading = "Study exam" if study else "New exam"
        self._protocol = Field(self.console.protocol, id="protocol", classes="long")
        self._visit = Field(id="visit", max_length=MAX_NAME_CHARS)
        self._patient = Field(id="patient", max_length=MAX_NAME_CHARS)
        self._examiner = Field(self.console.examiner, id="examiner", max_length=MAX_NAME_CHARS)
        self._ears = Options(_EARS, id="ears")
        self._better = Options[Ear | None]({None: "Not known", "right": "Right", "left": "Left"}, id="better")
        by_bone: list[Test] = ["bone"] if words.has_vibrator(self.status) else []
        self._tests = Ticks[Test](_TESTS, *by_bone, "screen", "edge", id="tests")
        self._too_loud = {ear: Field(id=f"loud-{ear}", max_length=200) for ear in EARS}
        self._forget = Options({False: "Keep their limits", True: "Forget them"}, id="forget")
        self._ten = Ticks({hz: freq_label(hz) for hz in TEN_FREQS_HZ}, *TEN_FREQS_HZ, id="ten")
        self._ten_row = row("TEN(HL) at", self._ten)
        self._always = Options({False: "If the audiogram suggests one", True: "Always"}, id="always")
        self._method = Options[Method]({"robust": "Robust", "published": "Published"}, id="method")
        self._reports = Ticks({"tinnitus": "Tinnitus", "discomfort": "Loud sound hurts"}, id="reports")
        self._onset = Wheel(words.ONSETS, id="onset")
        self._signs = Ticks(words.SIGNS, id="signs")
        self._otoscopy, self._fork = Options(words.OTOSCOPY, id="otoscopy"), Wheel(words.FORK, id="fork")
        self._gap = Ticks[Ear]({ear: ear.capitalize() for ear in EARS}, id="gap")
        self._remembered_gap: set[Ear] = set()
        self._cards = instructions.catalogue(self.status.site.instructions_dir)
        self._language = Wheel(self._cards.labels, self.console.language, id="language")
        self._room = Field(id="room", max_length=5, classes="number")
        self._technician = Options({False: "The patient's buttons", True: "The technician"}, id="answers")
        self._ceiling = CeilingFields(Ceiling())
        self._source = Options(SOURCES, id="source")
        self._known = Words(id="known")
        self._hint = Words(id="hint")
        self._offered = Ceiling()
        self._drafts: dict[str, Supplied] = {}

    def body(self) -> ComposeResult:
        with VerticalScroll(id="form", can_focus=False):
            yield row("Patient ID", self._patient, self._known)
            yield row("Examiner", self._examiner)
            yield row("Ears", self._ears)
            yield row("Audiogram", self._source)
            if self._study:
                yield row("Protocol file", self._protocol)
                yield row("Visit", self._visit)
            else:
                yield row("Tests", self._tests)
                yield self._ten_row
                yield row("Seek a region", self._always)
            yield row("Language", self._language)
            yield row("Onset of loss", self._onset)
            yield row("Signs", self._signs)
            yield row("Patient has", self._reports)
            for ear, field in self._too_loud.items():
                yield row(f"{ear.capitalize()} too loud", field, "dB HL")
            yield row("Earlier stops", self._forget)
            yield row("Otoscopy", self._otoscopy)
            yield row("Tuning fork", self._fork)
            yield row("Air-bone gap", self._gap)
            yield row("Better ear", self._better)
            yield row("Room noise", self._room, "dBA")
            yield row("Answers from", self._technician)
            if not self._study:
                yield row("Method", self._method)
            yield from self._ceiling.rows
            yield row("", FormButton("Continue"))
        yield self._hint

    def on_mount(self) -> None:
        self.on_ticks_ticked()
        for fault in list(self._cards.faults.values())[:1]:
            self.complain(fault)

    def on_ticks_ticked(self) -> None:
        # The row itself stays: Textual orders the focus by place, and would lose it until the next layout.
        for part in self._ten_row.children:
            part.visible = "ten" in self._tests.ticked

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self._hint.show(_HINTS.get(event.widget.id or "", ""))

    @work(exclusive=True, group="patient")
    async def on_input_changed(self, message: Field.Changed) -> None:
        if message.input is self._patient:
            try:
                await self._look_up(message.value.strip())
            except DaemonError:
                self._known.show("")

    @job
    async def action_submit(self) -> None:
        self.say("")
        # The patient's own ceiling must be in the form before it is read, however fast the ID was typed.
        await self._look_up(self._patient.value.strip())
        request = self._request()
        await self._exams(request)  # A bad protocol is named before an audiogram is typed.
        console = self.console
        console.examiner, console.language = request.intake.examiner, self._language.value

        async def start(given: Supplied) -> None:
            known = lowest(request.uncomfortable, given.uncomfortable)
            first, *repeats = await self._exams(
                replace(
                    request, audiograms=given.air, bone=given.bone, origins=given.origins, uncomfortable=known
                )
            )
            asker = self.app.screen
            if isinstance(asker, Page) and await console.start(asker, first) and self._study:
                console.repeats = repeats

        if self._source.value == "measure":
            await start(Supplied())
        else:
            draft = self._drafts.get(request.patient, Supplied())
            screen = AudiogramScreen(request, self._source.value, draft, start)
            self._drafts[request.patient] = await self.ask_user(screen)

    async def _exams(self, request: ExamRequest) -> list[ExamRequest]:
        if not self._study:
            return [request]
        from edgetone.files.study_protocol import load_protocol

        for field in (self._protocol, self._visit):
            if not field.value.strip():
                field.focus()
                raise FormatError(f"type the study's {field.id}.")
        self.console.protocol = self._protocol.value
        protocol = load_protocol(typed_path(self._protocol.value))
        return protocol.requests(
            request, self._visit.value, await off_loop(study_so_far, self.link, protocol)
        )

    async def _look_up(self, patient: str) -> None:
        known = await self.ask(GetPatient(patient), Patient) if patient else Patient(0, None)
        self._known.show(await self._acquaintance(patient, known) if patient else "")
        if (remembered := set(known.air_bone_gap_ears)) != self._remembered_gap:
            self._gap.ticked = (self._gap.ticked - self._remembered_gap) | remembered
            self._remembered_gap = remembered
            self._gap.redraw()
        ceiling = known.ceiling or Ceiling()
        if ceiling != self._offered:
            self._ceiling.follow(self._offered, ceiling)
            self._offered = ceiling
            remark = f"This patient's ceiling is remembered: {words.ceiling(ceiling)}."
            self.say(remark if known.ceiling else "")

    async def _acquaintance(self, patient: str, known: Patient) -> str:
        """An ID in other capitals would start a second history for the same person."""
        if known.exams:
            return words.count(known.exams, "earlier exam")
        similar = await self.ask(ListExams(patient, limit=20), Exams)
        twins = [exam.patient for exam in similar.exams if exam.patient.casefold() == patient.casefold()]
        return f"new: did you mean {twins[0]}?" if twins else "new"

    def _request(self) -> ExamRequest:
        if not self._patient.value.strip():
            self._patient.focus()
            raise FormatError("type the patient's ID.")
        room_noise_dba = cells.number(self._room.value)
        if room_noise_dba is None and self._room.value.strip():
            self._room.focus()
            raise FormatError("the room noise is a number in dBA, or empty if it was not measured.")
        # The daemon carries a remembered gap over, unless new bone thresholds settle it.
        gap_ears = tuple(ear for ear in EARS if ear in self._gap.ticked - self._remembered_gap)
        intake = Intake(
            self._examiner.value.strip(),
            tinnitus="tinnitus" in self._reports.ticked,
            discomfort="discomfort" in self._reports.ticked,
            air_bone_gap_ears=gap_ears,
            room_noise_dba=room_noise_dba,
            better_ear=self._better.value,
            onset=self._onset.value,
            signs=tuple(sign for sign in words.SIGNS if sign in self._signs.ticked),
            tuning_fork=self._fork.value,
            otoscopy=self._otoscopy.value,
            forget_too_loud=self._forget.value,
        )
        return ExamRequest(
            self._patient.value.strip(),
            self._ears.value,
            self._method.value,
            tuple(test for test in TESTS if test == "audiogram" or test in self._tests.ticked),
            ceiling=self._ceiling.read(),
            intake=intake,
            guided=True,
            always_test=self._always.value,
            ten_freqs_hz=tuple(sorted(self._ten.ticked)) if "ten" in self._tests.ticked else TEN_FREQS_HZ,
            technician_answers=self._technician.value,
            uncomfortable=lowest(*(parse_uncomfortable(ear, f.value) for ear, f in self._too_loud.items())),
        )
