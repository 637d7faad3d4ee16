"""`audiogram`: what a file is read as. It needs no daemon."""

from pathlib import Path

import click

from dsp.stimuli import EARS
from edgetone.files import FileEntry, FormatError, Mappings, Supplied, list_entries, propose
from edgetone.records.conduction import Conduction
from ui_tui.commands.exam_options import choose_option, mapping_option
from ui_tui.commands.output import PATH, json_option, print_json, say
from ui_tui.supplied import mappings_folder, read_mapped
from ui_tui.text import audiogram_lines, field
from ui_tui.words import origin


@click.command()
@click.argument("file", type=PATH)
@choose_option
@click.option("--patient", metavar="ID", help="Read the file as an exam of this patient would.")
@click.option("--list", "as_list", is_flag=True, help="List the audiograms that the file holds.")
@click.option("--columns", is_flag=True, help="Print what each column is taken for, as a mapping to edit.")
@mapping_option
@json_option
def audiogram(
    file: Path,
    choose: str | None,
    patient: str | None,
    as_list: bool,
    columns: bool,
    mapping: Path | None,
    as_json: bool,
) -> None:
    """Show what an audiogram file is read as."""
    if columns:
        proposed, by_key = propose(file, Mappings.from_file(mapping, mappings_folder()))
        if as_json:
            print_json(proposed)
        else:
            click.echo(proposed.toml(by_key), nl=False)
    elif as_list:
        _list(list_entries(file, Mappings.from_file(mapping, mappings_folder())), as_json)
    else:
        _show(read_mapped(file, choose, patient, mapping), as_json)


def _show(supplied: Supplied, as_json: bool) -> None:
    ears = {ear: Conduction(supplied.air.get(ear, ()), supplied.bone.get(ear, ())) for ear in EARS}
    if as_json:
        known = {
            ear: {
                "audiogram": each.air,
                "bone": each.bone,
                "air_bone_gap": each.has_gap,
                "audiogram_origin": supplied.origins[ear],
            }
            for ear, each in ears.items()
            if ear in supplied.origins
        }
        about = {"patient": supplied.patient, "notes": supplied.notes}
        print_json({"ears": known, "uncomfortable": supplied.uncomfortable, **about})
        return
    lines = [f"Patient {supplied.patient}"] if supplied.patient else []
    for ear, each in ears.items():
        lines.append(f"{ear.capitalize()} ear{'' if each.air else ': not in the file'}")
        lines += audiogram_lines(each.air, each.bone)
        limits = [f"{level:g} at {hz} Hz" for hz, level in supplied.uncomfortable.get(ear, {}).items()]
        lines += field("Uncomfortable", f"{', '.join(limits)} (dB HL)" if limits else "")
        lines += field("Finding", "An air-bone gap." if each.has_gap else "")
        if ear in supplied.origins:
            lines += field("Source", origin(supplied.origins[ear]))
    if supplied.notes:
        lines += ["Notes", *(line for note in supplied.notes for line in field("-", note))]
    say("\n".join(lines))


def _list(entries: list[FileEntry], as_json: bool) -> None:
    rows = []
    for number, entry in enumerate(entries, 1):
        try:
            ears, fault = list(entry.read().air), ""
        except FormatError as error:
            ears, fault = [], str(error)
        rows.append({"choose": f"#{number}", "label": entry.label, "ears": ears, "fault": fault})
    if as_json:
        print_json(rows)
    else:
        for row in rows:
            say(f"{row['choose']:>6}  {row['label']}: {row['fault'] or ' and '.join(row['ears'])}")
