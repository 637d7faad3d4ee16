"""Stored exams: listing, showing, correcting and deleting them."""

from typing import Any

import click

from edgetone.advice.cautions import distrusted
from edgetone.records.result import OUTCOME_TITLES, ExamSummary
from firmware_app.protocol import Comment, Deleted, DeletePatient, ListExams, Move, OneExam, Void
from ui_tui.client import Client
from ui_tui.commands.dialogue import command, require_consent
from ui_tui.commands.output import Failure, json_option, note, print_json, say
from ui_tui.text import describe
from ui_tui.words import count, deletion_line, edges, local_time

_PATIENT_COLUMN_CHARS = 20

_by_option = click.option("--by", required=True, metavar="WHO", help="Your name, for the record.")
_reason_option = click.option("--reason", required=True, metavar="TEXT", help="Why, for the record.")


@command
@click.option("--search", default="", metavar="TEXT", help="Only patients whose ID holds this text.")
@click.option("--patient", metavar="ID", help="Only this patient.")
@click.option("--study", metavar="NAME", help="Only this study.")
@click.option("--visit", metavar="LABEL", help="Only this visit.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@json_option
def exams(
    daemon: Client, search: str, patient: str | None, limit: int | None, as_json: bool, **of: Any
) -> None:
    """List the stored exams, newest first."""
    query = ListExams(search.strip(), patient and patient.strip(), **of)
    found = daemon.list_exams(query, limit)
    if as_json:
        print_json(found)
    elif not found:
        note("No exam matches." if query != ListExams() else "No exam is stored yet.")
    else:
        width = min(_PATIENT_COLUMN_CHARS, max(len("Patient"), *(len(exam.patient) for exam in found)))
        say(f"{'Exam':>5}  {'Started':16}  {'Patient':{width}}  Result")
        for exam in found:
            say(f"{exam.exam:>5}  {local_time(exam.started_at):16}  {exam.patient:{width}}  {_result(exam)}")


@command
@click.argument("exam")
@json_option
def show(daemon: Client, exam: str, as_json: bool) -> None:
    """Print an exam's result. EXAM is its number in the list."""
    record = daemon.get_exam(exam)
    if as_json:
        print_json(record)
    else:
        say(describe(record))


@command
@click.argument("exam")
@click.option("--to", required=True, metavar="ID", help="The right patient's ID.")
@_by_option
@_reason_option
def move(daemon: Client, exam: str, to: str, by: str, reason: str) -> None:
    """File an exam under the right ID. Its dose and ceiling go with it."""
    record = daemon.ask(Move(exam, to, by, reason), OneExam).record
    say(f"Exam {record.exam} is moved from {record.amendments[-1].from_patient} to {record.patient}.")
    for warning in record.cautions + record.warnings:
        note(f"Warning: {warning}")
    note("Reports and files made earlier still show the old ID.")


@command
@click.argument("exam")
@_by_option
@_reason_option
def void(daemon: Client, exam: str, by: str, reason: str) -> None:
    """Mark an exam as not to be used. It stays stored."""
    record = daemon.ask(Void(exam, by, reason), OneExam).record
    say(f"Exam {record.exam} of patient {record.patient} is void.")


@command
@click.argument("exam")
@click.argument("text")
@click.option("--by", default="", metavar="WHO", help="Your name, for the record.")
def comment(daemon: Client, exam: str, text: str, by: str) -> None:
    """Add a comment to an exam and its report."""
    record = daemon.ask(Comment(exam, text, by), OneExam).record
    say(f"The comment is added to exam {record.exam} of patient {record.patient}.")


@command
@click.option("--patient", required=True, metavar="ID", help="The whole ID.")
@click.option("--yes", is_flag=True, help="Delete without being asked.")
def delete(daemon: Client, patient: str, yes: bool) -> None:
    """Delete all of a patient's exams, for good."""
    patient = patient.strip()
    stored = daemon.get_patient(patient).exams
    if not yes:  # With no exams, the ID may still be a moved exam's former one.
        require_consent(f"Delete patient {patient!r}, with {count(stored, 'exam')}, for good?", "--yes")
    deleted = daemon.ask(DeletePatient(patient), Deleted)
    if deleted.uncleaned:
        raise Failure(deletion_line(deleted))
    if not deleted.found:
        like = f", such as {deleted.other_spellings[0]}" if deleted.other_spellings else ""
        raise Failure(f"there is no patient {patient!r}: give the whole ID, as edgetone exams lists it{like}")
    say(deletion_line(deleted))


def _result(exam: ExamSummary) -> str:
    parts = ["VOID"] if exam.void else []
    if exam.simulated:
        parts.append("SIMULATED")
    if exam.state != "finished":
        parts.append(exam.state)
    for ear, result in exam.ears.items():
        if result.outcome:
            edge = f", {edges(result)}" if edges(result) else ""
            caution = " (repeat advised)" if distrusted(result) else ""
            parts.append(f"{ear}: {OUTCOME_TITLES[result.outcome].lower()}{edge}{caution}")
        elif exam.state == "finished":
            parts.append(f"{ear}: dead regions not assessed")
    if exam.study:
        parts.append(f"study {exam.study}, visit {exam.visit}" if exam.visit else f"study {exam.study}")
    return "; ".join(parts)
