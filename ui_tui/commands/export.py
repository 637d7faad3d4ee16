"""`export` and `compare`: an exam, or a patient's visits, to a file, a USB stick or a printer."""

from typing import Any

import click

from ui_tui import report, words
from ui_tui.client import Client
from ui_tui.commands.dialogue import command
from ui_tui.commands.output import json_option, one_of, print_json, say, together
from ui_tui.commands.sending import Destination, destination_options
from ui_tui.document.follow_up import MOST_VISITS, follow_up_document
from ui_tui.instructions import ENGLISH, load_language
from ui_tui.report.visits import fetch_visits
from ui_tui.text import as_text

_person_options = together(
    click.option("--name", default="", metavar="TEXT", help="The patient's name. It is not stored."),
    click.option(
        "--born", default="", metavar="DATE", help="The date of birth, as 1950-03-14. It is not stored."
    ),
)


@command
@click.argument("exam")
@click.option("--format", default="pdf", show_default=True, type=one_of(report.FORMATS))
@destination_options
@_person_options
@click.option("--language", metavar="CODE", help="Of the patient's page, as for `cards`.  [default: en]")
def export(
    daemon: Client, exam: str, format: str, name: str, born: str, language: str | None, **to: Any
) -> None:
    """Write an exam to a file that only you can read, to a USB stick or to a printer."""
    order = Destination(**to)
    if format == "note" and not order.anywhere:
        order = order._replace(output="-")
    if not order.anywhere:
        raise click.UsageError("say where it goes: --output FILE, --usb or --print")
    if order.printed and format not in report.PRINTED_FORMATS:
        raise click.UsageError("only a PDF can be printed")
    if language and format != "patient":
        raise click.UsageError("only --format patient takes a --language")
    if (name or born) and format not in report.NAMED_FORMATS:
        raise click.UsageError(
            f"only {words.listed(list(report.NAMED_FORMATS))} have a place for --name and --born"
        )
    suffix = report.FORMATS[format].suffix
    # `--output exam.csv` alone must not write a PDF under that name.
    given = click.get_current_context().get_parameter_source("format") != click.core.ParameterSource.DEFAULT
    if not given and order.output is not None and not order.output.lower().endswith(suffix):
        raise click.UsageError(f"say which --format: {', '.join(report.FORMATS)}")
    record = daemon.get_exam(exam)
    marks = "".join(f"{mark.partition(':')[0]} " for mark in words.marks(record))
    site = daemon.get_status().site
    spoken = load_language(language or ENGLISH, site.instructions_dir) if format == "patient" else None
    data = report.export(record, format, report.typed_letterhead(site, name, born), spoken)
    order.send(data, report.file_stem(record) + suffix, f"{marks}exam {record.exam} as {format}")


@command
@click.option("--patient", required=True, metavar="ID", help="The whole ID.")
@click.option(
    "--exam",
    "exams",
    multiple=True,
    metavar="EXAM",
    help=f"Only these exams, up to {MOST_VISITS}. May be repeated.",
)
@destination_options
@_person_options
@json_option
def compare(
    daemon: Client, patient: str, exams: tuple[str, ...], as_json: bool, name: str, born: str, **to: Any
) -> None:
    """Set a patient's visits side by side, as text or as a PDF, and say what has changed."""
    order = Destination(**to)
    if as_json and order.output == "-":
        raise click.UsageError("--json and --output - cannot share standard output")
    records, left_out = fetch_visits(daemon, patient, exams)
    letterhead = report.typed_letterhead(daemon.get_status().site, name, born)
    document = follow_up_document(records, letterhead, left_out)
    if order.anywhere:
        from ui_tui.report.pdf import write_pdf

        order.send(write_pdf(document), f"{report.file_stem(*records)}.pdf", "the follow-up as pdf")
    if as_json:
        ears = {
            part.ear: {"change": part.outcome, "findings": [f"{f.label}: {f.text}" for f in part.finding]}
            for part in document.parts
        }
        print_json(
            {"patient": records[-1].patient, "exams": [record.exam for record in records], "ears": ears}
        )
    elif not order.anywhere:
        say(as_text(document))
