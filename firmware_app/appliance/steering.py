"""What the technician asks of an exam: to begin, interrupt, redirect or end it. On the runner's thread."""

import logging
import secrets
from typing import Literal

from dsp.stimuli import Interval
from edgetone import __version__
from edgetone.sounds.steps import BreakTaken, CeilingChanged, EarSkipped, StageRepeated, TooLoud
from firmware_app import protocol
from firmware_app.appliance import clock, patients
from firmware_app.appliance.open_exam import OpenExam, salvaged_record, stored_standing
from firmware_app.appliance.resuming import choose, none_open
from firmware_app.appliance.state import Appliance, Idle, Paused, Running, Shown, Unloaded
from firmware_app.errors import Bug, Declined, Fault, as_fault, declining
from firmware_app.store.backups import Transfer
from firmware_app.store.file import Damage
from firmware_app.store.rows import LogLine, Noted, Opened

log = logging.getLogger(__name__)

MAX_PARKED = 50
_REACTION_S = 1.5
_SOFTENED = "Sounds like the last one will be softer from now on. Resume when the patient is ready."


def start(appliance: Appliance, start: protocol.Start) -> None:
    appliance.require_no_exam()
    appliance.bedside.require_hardware()
    simulation, clinic = appliance.config.simulation, appliance.config.clinic
    calibration = appliance.upkeep.ready_calibration()
    appliance.bedside.require_buttons(start.request.technician_answers)
    warnings = appliance.upkeep.warnings() + appliance.upkeep.overriding(start.override_check)
    if problem := appliance.room.problem:
        warnings += (f"When the exam began, {problem.cause}.",)
    if "bone" in start.request.tests:
        appliance.upkeep.require_vibrator()
        if (ears := appliance.devices.ears) and not ears.feels_vibrator:
            raise Declined("the simulated listener has no method hears_by_bone, so cannot take the bone test")
    request, carried, remember = patients.admit(start, appliance.store, simulation is not None)
    seed = simulation.seed if simulation else secrets.randbits(53)  # so that any reader of JSON keeps it
    opened = Opened(
        request,
        seed if request.seed is None else request.seed,
        calibration,
        simulation is not None,
        clock.now().isoformat(),
        __version__,
        warnings + carried,
        clinic.name,
        clinic.box,
        clock_wrong=appliance.upkeep.clock_fault() is not None,
    )
    exam = OpenExam.begin(appliance.store, opened, remember)
    log.info("exam %d started", exam.number)
    appliance.seat(exam)


def pause(appliance: Appliance) -> None:
    appliance.between.practice.cancel()
    if appliance.standing is None:
        raise Declined("no exam is running")
    if isinstance(state := appliance.state, Running):
        appliance.become(Paused(state.exam, "Paused by the technician."))


def resume(appliance: Appliance, request: protocol.Resume) -> None:
    mending = isinstance(appliance.state, Unloaded) or appliance.problem is not None
    appliance.recover()
    appliance.bedside.require_hardware()
    number = None if request.exam is None else appliance.store.number(request.exam)
    standing = choose(number, request.patient, appliance.standing, appliance.parked)
    if standing is None:
        if mending:
            return
        raise none_open("there is no exam to resume", appliance.parked)
    after_break = standing.admit(request.patient, appliance.upkeep.calibration)
    if isinstance(state := appliance.state, Running):
        return
    exam = appliance.exam or OpenExam.reopen(appliance.store, standing.exam)
    try:
        appliance.upkeep.verify_card(exam.opened.calibration, restore=True)
        appliance.bedside.require_buttons(exam.logbook.technician_answers)
    except Fault as fault:
        if not standing.parked:
            appliance.fail(fault)
        raise
    if "bone" in exam.opened.request.tests:
        appliance.upkeep.require_vibrator()
    if exam.dose_spent:
        raise Declined("the noise dose has reached the whole daily limit: stop, and test on another day")
    overridden = appliance.upkeep.overriding(request.override_check, exam.logbook.warnings)
    lines: list[LogLine] = [Noted("resumed"), *(Noted("warning", text) for text in overridden)]
    if after_break:
        least_s, doubt = clock.break_since(standing.seen)
        lines.append(BreakTaken(None if doubt else float(round(least_s))))
    exam.tell(*lines)
    if standing.parked:
        appliance.follow_patient(exam)
        appliance.store.unpark(exam.number)
        del appliance.parked[exam.number]
        appliance.seat(exam)
    else:
        exam.instructed = (isinstance(state, Paused) and state.instructing) or exam.instructed
        appliance.become(Running(exam))


def park(appliance: Appliance) -> None:
    exam = appliance.silent_exam()
    if len(appliance.parked) >= MAX_PARKED:
        raise Declined(f"{MAX_PARKED} exams are parked already: end one with `edgetone finish --exam`")
    record = exam.record_as("parked")
    appliance.store.park(record, exam.logbook.answers)
    appliance.parked[exam.number] = stored_standing(appliance.store, exam.number, parked=True)
    log.info("exam %d parked", exam.number)
    appliance.become(Idle(Shown(record, exam.logbook.answers), f"Exam {exam.number} parked."))


def finish(appliance: Appliance, request: protocol.Finish) -> None:
    number = None if request.exam is None else appliance.store.number(request.exam)
    if number in appliance.parked:
        _finish_parked(appliance, number)
    elif number is not None and not (appliance.standing and appliance.standing.exam == number):
        raise Declined(f"exam {number} has ended already")
    elif appliance.standing is None:
        raise none_open("no exam is open", appliance.parked)
    else:
        _end_open(appliance, "finished")


def stop(appliance: Appliance) -> None:
    appliance.between.cancel()
    if appliance.standing is not None:
        _end_open(appliance, "stopped")


def skip(appliance: Appliance) -> None:
    exam = appliance.open_exam()
    progress = exam.procedure.progress()
    if progress is None or not exam.procedure.can_skip(progress.ear):
        raise Declined("no ear is left to skip")
    appliance.redirect(exam, EarSkipped(progress.ear))


def repeat_stage(appliance: Appliance, request: protocol.RepeatStage) -> None:
    exam = appliance.open_exam()
    if not exam.procedure.can_repeat(request.ear, request.stage):
        raise Declined(f"the {request.ear} ear has no {request.stage} stage that can be repeated now")
    exam.instructed = None
    appliance.redirect(exam, StageRepeated(request.ear, request.stage))


def set_ceiling(appliance: Appliance, request: protocol.SetCeiling) -> None:
    exam = appliance.open_exam()
    before = exam.logbook.ceiling
    if not request.confirmed:
        patients.require_no_rise(request.ceiling, before)
    remembered = appliance.store.patient(exam.record.patient).ceiling
    remember = patients.to_remember(request.ceiling, remembered, confirmed=request.ceiling.exceeds(before))
    exam.tell(CeilingChanged(request.ceiling), remember=remember)


def too_loud(appliance: Appliance) -> None:
    """A sound that had only just begun shares the blame with the one before it."""
    exam, played = appliance.silent_exam(), list(appliance.bedside.played)
    if isinstance(state := appliance.state, Paused) and state.message == _SOFTENED:
        return
    if played and played[-1][0] < appliance.bedside.silenced_s - _REACTION_S:
        played = played[-1:]
    sounds = [(ear, interval) for _, ear, interval in played] or [
        (exam.opened.request.ears[0], Interval(None))
    ]
    with declining():
        limits = [limit for sound in sounds for limit in exam.procedure.quieter_than(*sound).limits]
    appliance.redirect(exam, TooLoud(tuple(dict.fromkeys(limits))))
    if isinstance(state := appliance.state, Paused):
        appliance.state = Paused(exam, _SOFTENED, state.instructing)


def ceiling_cost(appliance: Appliance, request: protocol.GetCeilingCost) -> protocol.CeilingCost:
    return protocol.CeilingCost(appliance.open_exam().procedure.cost_of(request.ceiling))


def enter_answer(appliance: Appliance, request: protocol.EnterAnswer) -> None:
    if not appliance.open_exam().logbook.technician_answers:
        raise Declined("this exam takes the patient's own presses: switch to technician's answers first")
    appliance.bedside.enter(request.question, request.heard)
    appliance.advance()


def set_technician_answers(appliance: Appliance, request: protocol.SetTechnicianAnswers) -> None:
    exam = appliance.open_exam()
    if request.enabled and "ptc" in exam.opened.request.tests:
        raise Declined("a Fast PTC needs the patient's own hand on the button")
    if request.enabled != exam.logbook.technician_answers:
        exam.commit(Noted("technician_answers" if request.enabled else "patient_answers"))
        if not request.enabled:
            appliance.bedside.void()


def restore(appliance: Appliance, transfer: Transfer) -> protocol.Restored:
    if (exam := appliance.exam) and not appliance.store.problem:
        raise Declined(f"exam {exam.number} is still open: let it finish, or stop it")
    appliance.between.cancel()
    upkeep = appliance.upkeep
    restored = appliance.store.restore(transfer, upkeep.calibration, upkeep.check, appliance.beat)
    appliance.become(Idle())
    appliance.load()
    return restored


def _end_open(appliance: Appliance, how: Literal["finished", "stopped"]) -> None:
    assert appliance.standing
    number = appliance.standing.exam
    try:
        if isinstance(appliance.state, Running):
            appliance.silent_exam()
        appliance.recover()
        if exam := appliance.exam:
            appliance.end(exam, how, early=how == "finished")
    except Exception as error:
        _salvage(appliance, number, error)


def _finish_parked(appliance: Appliance, number: int) -> None:
    if isinstance(appliance.state, Running):
        raise Declined("an exam is running: end the parked one when that has been paused or has ended")
    appliance.recover()
    try:
        appliance.end(OpenExam.reopen(appliance.store, number), "finished", early=True)
    except Exception as error:
        _salvage(appliance, number, error)


def _salvage(appliance: Appliance, number: int, error: Exception) -> None:
    """An exam that can never be scored must still be able to end. One that can be, once mended, waits."""
    fault = as_fault(error)
    if not isinstance(fault, Damage | Bug) or appliance.store.problem:
        raise fault from None
    log.error("exam %d cannot be scored: %s", number, fault.cause)
    why = f"This exam could not be rebuilt from its log, because {fault.cause}."
    appliance.file(*salvaged_record(appliance.store, number, why), why=why)
