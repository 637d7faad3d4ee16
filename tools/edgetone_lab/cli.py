"""`edgetone-lab`. Each command imports what it needs when it runs."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from edgetone_lab.spif.commands import COMMANDS, FOLDER, seed_option
from ui_tui.commands.exam_options import build_request, exam_options
from ui_tui.commands.output import PATH, Commands, Failure, json_option, note, print_json, say


@click.group(cls=Commands, commands=COMMANDS)
@click.version_option(package_name="edgetone")
def main() -> None:
    """Offline work for Edgetone: tables, simulation, validation, studies, benchmarks and speech tests."""


@main.command()
@click.option("--output", type=PATH, help="In place of the shipped file.")
def tables(output: Path | None) -> None:
    """Generate the excitation tables that the daemon loads."""
    from edgetone_lab.tables import build
    from model_tables import file

    path = output or file.SHIPPED
    file.write(path, build())
    click.echo(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")


@main.command()
@click.option("--listener", required=True, metavar="MODULE:FACTORY", help="FACTORY() makes the listener.")
@exam_options
@seed_option
@json_option
def simulate(listener: str, seed: int, as_json: bool, **options: Any) -> None:
    """Run an exam on a simulated listener.

    Ours is firmware_app.listeners.demo:demo_patient. The module may lie in the current folder.
    """
    from contextlib import redirect_stdout

    from edgetone_lab.simulate import run_exam
    from firmware_app.listeners import load_listener
    from ui_tui.text import describe

    request = build_request(None, **options)
    sys.path.append(str(Path.cwd()))
    with redirect_stdout(sys.stderr):  # whatever the listener prints is no part of the result
        hearer = load_listener(listener)
        if "bone" in request.tests and not hasattr(hearer, "hears_by_bone"):
            raise Failure("the bone test needs a listener with hears_by_bone(tone, masker_pa, rate_hz)")
        record = run_exam(request, hearer, seed)
    if as_json:
        print_json(record)
    else:
        click.echo(describe(record))


@main.command()
@click.argument("curves", type=PATH)
@click.option("--trials", type=PATH, metavar="FILE", help="Yes/no answers, to check the listener's figures.")
@click.option("--everyone", is_flag=True, help="Include the people whom `validate` holds back from the fit.")
@json_option
def fit_priors(curves: Path, trials: Path | None, everyone: bool, as_json: bool) -> None:
    """Fit the filters' prior to people's tuning curves, and print its figures.

    CURVES has a row for each curve, with the columns group (NH for normal hearing), person, ear, probe_hz,
    long_tone_db_spl, and a level for each masker ratio, such as masker_0.7 and masker_1. The trials have
    listener, task (noise or quiet), hz, training, tone_db, tone_present and said_yes.
    """
    from edgetone_lab.people import fitting, reading

    measured = [
        each for each in reading.read_curves(curves) if everyone or not reading.held_back(each.person)
    ]
    answers = reading.read_trials(trials) if trials else []
    fit = fitting.Fit(fitting.fit_filters(measured), fitting.fit_listeners(answers) if trials else None)
    if as_json:
        print_json(fit)
    else:
        click.echo(fit.described())


STUDIES = (
    "edge", "measured", "people", "prior", "shapes", "unreliable", "survey", "set-aside",
    "published", "figures", "audiogram", "bedside", "ten", "ptc",
)  # fmt: skip


@main.command()
@click.option(
    "--ears",
    type=click.IntRange(4, 10_000),
    default=90,
    show_default=True,
    help="In the main cohorts. Each other shape or habit gets a sixth as many.",
)
@click.option("--seed", type=click.IntRange(min=0), default=2018, show_default=True)
@click.option(
    "--only",
    type=click.Choice(STUDIES),
    multiple=True,
    help="Run just this study. May be repeated. set-aside runs only when it is named.",
)
@click.option("--audiograms", type=PATH, metavar="FILE", help="A survey, beside the synthetic audiograms.")
@click.option("--curves", type=PATH, metavar="FILE", help="People's tuning curves, as fit-priors takes them.")
@click.option("--clinic", type=PATH, metavar="FILE", help="Patients' air, bone and uncomfortable levels.")
@click.option("--workers", type=click.IntRange(1, 256), help="Processes.  [default: one a core]")
@click.option("--page-only", is_flag=True, help="Run nothing, and write the page from the results kept.")
@click.option("--output", type=FOLDER, default="docs", show_default=True, metavar="FOLDER")
def validate(
    ears: int,
    seed: int,
    only: tuple[str, ...],
    audiograms: Path | None,
    curves: Path | None,
    clinic: Path | None,
    workers: int | None,
    page_only: bool,
    output: Path,
) -> None:
    """Run seeded cohorts, keep each study's results in FOLDER/validation, and write validation.md."""
    from edgetone.files import load_all
    from edgetone_lab import workers as pool
    from edgetone_lab.people.reading import read_curves
    from edgetone_lab.validation import page

    given = click.get_current_context().params
    lacking = [name for name, option in page.NEEDS.items() if not given[option]]
    if wanted := [name for name in only if name in lacking]:
        raise Failure(f"the {wanted[0]} study needs --{page.NEEDS[wanted[0]]}")
    survey, patients = (load_all(file) if file else [] for file in (audiograms, clinic))
    measured = read_curves(curves) if curves else []
    with pool.limited_to(workers):
        for name in () if page_only else only or [n for n in STUDIES if n not in ("set-aside", *lacking)]:
            page.run(output, name, ears, seed, survey, measured, patients)
            page.write(output, STUDIES)
    click.echo(page.write(output, STUDIES))


@main.command()
@click.option("--ears", type=click.IntRange(1, 1000), default=30, show_default=True)
@seed_option
def bench(ears: int, seed: int) -> None:
    """Time the robust method's choice of each sound. Run it on an idle machine."""
    from edgetone_lab.bench import report

    click.echo(report(ears, seed))


@main.command()
@click.argument("folder", type=PATH)
@click.option("--rescore", is_flag=True, help="Also score the stored trials again, under today's model.")
@click.option("--figures", type=PATH, metavar="FOLDER", help="Draw the figures there, as PDF and PNG.")
@json_option
def study(folder: Path, rescore: bool, figures: Path | None, as_json: bool) -> None:
    """Compare edges with the Fast PTC, the TEN test and their own repeats.

    FOLDER holds the tables of `edgetone export-all`.
    """
    from edgetone.files.text import reading
    from edgetone_lab.study.reading import read_study
    from edgetone_lab.study.report import StudyReport

    with reading(folder):
        runs = read_study(folder)
    report = StudyReport(runs, rescore)
    if figures:
        from edgetone_lab.study.figures import save_figures

        if not report.methods:
            raise Failure("no exam looked for a dead region, so there is nothing to draw")
        save_figures(figures, runs, report)
    if as_json:
        print_json(msgspec.to_builtins(report, enc_hook=vars))
    else:
        say("\n".join(report.lines()))


@main.command()
@click.argument("folder", type=PATH)
@click.option("--protocol", type=PATH, metavar="FILE", help="[default: three runs, one with TEN and PTC]")
@click.option("--patients", type=click.IntRange(1, 1000), default=16, show_default=True)
@click.option("--visits", type=click.IntRange(1, 10), default=1, show_default=True)
@seed_option
def simulate_study(folder: Path, protocol: Path | None, patients: int, visits: int, seed: int) -> None:
    """Write a simulated study's tables, with the truth, to a new FOLDER."""
    from edgetone.files.study_protocol import load_protocol
    from edgetone_lab.study.simulated import PAPER_LIKE, write_study

    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{str(folder)!r} is not empty: name a new folder")
    exams = write_study(folder, load_protocol(protocol) if protocol else PAPER_LIKE, patients, visits, seed)
    note(f"Wrote {exams} SIMULATED exams. Next: edgetone-lab study {folder}")
