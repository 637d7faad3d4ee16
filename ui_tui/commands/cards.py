"""`cards`: the patient's instructions, as text or for printing."""

from contextlib import suppress
from typing import Any, get_args

import click
from msgspec.structs import replace

from edgetone.files import read_text
from edgetone.records.result import Task
from firmware_app.protocol import Health, Site, Status
from ui_tui import instructions
from ui_tui.client import Client, Unreachable
from ui_tui.commands.dialogue import command
from ui_tui.commands.output import Failure, say
from ui_tui.commands.sending import Destination, destination_options

_USUAL = Status(
    "idle", health=Health(has_lights=True), site=Site(instructions_dir="/etc/edgetone/instructions")
)
"""The appliance that is assumed where no daemon answers."""


@command
@click.option("--language", default=instructions.ENGLISH, show_default=True, metavar="CODE")
@click.option("--list", "as_list", is_flag=True, help="List the languages, and check the clinic's files.")
@click.option("--source", is_flag=True, help="Print the language's file, to copy and edit.")
@click.option("--spoken", is_flag=True, help="For a patient who answers aloud.")
@click.option("--folder", type=click.Path(exists=True, file_okay=False), help="The clinic's own cards.")
@destination_options
def cards(
    daemon: Client, language: str, as_list: bool, source: bool, spoken: bool, folder: str, **to: Any
) -> None:
    """Show or print the patient's instruction cards. It needs no daemon."""
    box = _USUAL
    with suppress(Unreachable):
        box = daemon.get_status()
    folder = folder or box.site.instructions_dir
    if as_list:
        found = instructions.catalogue(folder)
        say("\n".join(f"{code:6} {each.label}" for code, each in found.languages.items()))
        if found.faults:
            raise Failure("\n".join(found.faults.values()))
        return
    if source:
        say(read_text(instructions.language_files(language, folder)[-1]).replace("\t", "    ").rstrip())
        return
    chosen = instructions.load_language(language, folder)
    way = instructions.way_of_answering(replace(box, technician_answers=spoken))
    if not (order := Destination(**to)).anywhere:
        texts = dict.fromkeys(card.words for task in get_args(Task) for card in chosen.cards(task, **way))
        say("\n\n".join((chosen.label, *texts)))
        return
    from ui_tui.report.pdf import cards_pdf

    order.send(cards_pdf(chosen, **way), f"edgetone-cards-{language}.pdf", chosen.label)
