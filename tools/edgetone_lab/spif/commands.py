"""The speech tests' commands. Importing this module is cheap: each command imports what it needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec
from msgspec.structs import asdict

from dsp.stimuli import Ear
from edgetone.files import read_text
from edgetone.files.text import printable
from edgetone.records.audiogram import Audiogram
from edgetone.records.result import EarResult, ExamRecord
from edgetone_lab.spif.options import (
    FOLDER,
    LEVEL,
    Number,
    RunOptions,
    aid_options,
    ear_option,
    figure_option,
    json_option,
    noise_option,
    numbers,
    refusals,
    run_options,
    scoring_option,
    seed_option,
)
from ui_tui.commands.exam_options import choose_option, mapping_option
from ui_tui.mappings import read_mapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from edgetone_lab.spif.aid import Aid, Lowering

MAX_AIDS = 20

_Result = TypeVar("_Result")
_FILE = click.Path(path_type=Path, readable=False)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise click.ClickException(f"Cannot write {error.filename or path}: {error.strerror}.") from error


def _save(figure: "Figure", path: Path) -> None:
    with _writing(path):
        figure.savefig(path, dpi=100)


def _encode(result: object) -> str:
    return msgspec.json.format(msgspec.json.encode(result), indent=0).decode()


def _show(result: _Result, describe: Callable[[_Result], str], as_json: bool) -> None:
    click.echo(_encode(result) if as_json else describe(result))


def _read_audiogram(
    path: Path, ear: Ear | None, choose: str | None, mapping: Path | None
) -> tuple[Ear, Audiogram]:
    with refusals():
        audiograms = read_mapped(path, choose, None, mapping).air
    if ear is None and len(audiograms) > 1:
        raise click.ClickException("The file has two ears. Choose one with --ear right or --ear left.")
    ear = ear or next(iter(audiograms))
    if ear not in audiograms:
        raise click.ClickException(f"The file has no {ear} ear. Use --ear {next(iter(audiograms))}.")
    return ear, audiograms[ear]


def _read_exam(path: Path) -> ExamRecord:
    with refusals():
        text = read_text(path)
    try:
        return msgspec.json.decode(text, type=ExamRecord)
    except (msgspec.DecodeError, RecursionError) as error:
        raise click.ClickException(
            f"{path} is not an exported exam ({error}). Make one with: edgetone export EXAM --format json"
        ) from error


def _examined(path: Path, ear: Ear) -> EarResult | None:
    """That ear's result, if the audiogram's file is an exported exam."""
    try:
        return _read_exam(path).ears.get(ear)
    except click.ClickException:
        return None


@click.command("spif")
@click.option(
    "--audiogram",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="An exam exported as JSON brings its map. Default: a normal ear.",
)
@ear_option
@choose_option
@mapping_option
@click.option("--edge", type=Number(250, 8000), metavar="HZ", help="The ear is dead above this frequency.")
@click.option("--upper-edge", type=Number(250, 8000), metavar="HZ", help="It is dead below this one.")
@click.option(
    "--fitting",
    type=click.Choice(["none", "nal-rp"], case_sensitive=False),
    default="none",
    show_default=True,
)
@click.option("--aid", type=_FILE, metavar="FILE", help="An aid's own gains, in place of --fitting.")
@aid_options
@noise_option
@click.option(
    "--prt",
    type=LEVEL,
    metavar="DB_SPL",
    help="Where this listener, so fitted, gets half the phonemes right. Default: it is predicted.",
)
@click.option("--levels", metavar="DB_SPL,...", callback=numbers(LEVEL), help="Speech levels, for a curve.")
@scoring_option
@figure_option
@run_options
def spif(
    audiogram: Path | None,
    ear: Ear | None,
    choose: str | None,
    mapping: Path | None,
    edge: float | None,
    upper_edge: float | None,
    fitting: str,
    aid: Path | None,
    compression: float | None,
    lowering: "Lowering | None",
    noise: float | None,
    prt: float | None,
    levels: list[float],
    scoring: str | None,
    figure: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Simulate a speech test: the threshold, or phonemes right by level."""
    misuses = {
        "--fitting nal-rp, --choose and --mapping need an ear's thresholds: add --audiogram FILE.": (
            audiogram is None and (fitting != "none" or choose or mapping)
        ),
        "A region starts at --edge and ends at --upper-edge: make that the higher.": (
            edge and upper_edge and upper_edge <= edge
        ),
        "Give --fitting or --aid, not both.": aid and fitting != "none",
        "--compression needs gains to compress: add --fitting or --aid.": (
            compression and not aid and fitting == "none"
        ),
        "--prt and --figure are for a curve: add --levels.": not levels and (prt is not None or figure),
        "Only the calibrated scoring predicts a threshold: add --prt.": (
            prt is None and scoring not in (None, "calibrated")
        ),
    }
    if misuse := next((message for message, holds in misuses.items() if holds), None):
        raise click.ClickException(misuse)
    points, result = None, None
    if audiogram:
        ear, points = _read_audiogram(audiogram, ear, choose, mapping)
        result = None if edge or upper_edge else _examined(audiogram, ear)

    from edgetone_lab.spif.cochlea import DeadRegion
    from edgetone_lab.spif.curve import measure_curve
    from edgetone_lab.spif.scoring import SpeechListener
    from edgetone_lab.spif.summary import describe_curve, describe_threshold
    from edgetone_lab.spif.threshold import predict_threshold

    worn = _worn(points if fitting == "nal-rp" else None, aid, compression, lowering)
    fields: dict[str, Any] = {}
    texts, curve = [], None
    with RunOptions(**options).started(scoring, prt is not None) as (scorer, material):
        region = DeadRegion.of(result) if result else DeadRegion(edge, upper_edge)
        listener = (
            scorer.listener(points, worn, region) if points else SpeechListener(aid=worn, region=region)
        )
        masker = material.noise(noise, scorer.seed)
        if prt is None:
            found = predict_threshold(scorer, listener, material, masker)
            fields, texts, prt = asdict(found), [describe_threshold(found)], found.threshold_db_spl
        if levels and prt is not None:
            curve = measure_curve(scorer, listener, material, prt, levels, masker)
            notes = list(dict.fromkeys([*fields.get("notes", ()), *curve.notes]))
            fields, texts = fields | asdict(curve) | {"notes": notes}, [*texts, describe_curve(curve)]
    click.echo(_encode(fields) if as_json else "\n\n".join(texts))
    if figure and curve:
        from edgetone_lab.spif.figures import curve_figure

        _save(curve_figure(curve), figure)


def _worn(
    prescribed_for: Audiogram | None,
    table: Path | None,
    compression: float | None,
    lowering: "Lowering | None",
) -> "Aid":
    from edgetone_lab.spif.aid import UNAIDED, Aid
    from edgetone_lab.spif.gain_table import read_aid
    from edgetone_lab.spif.nal_rp import prescribe

    with refusals():
        aid = (
            read_aid(table) if table else Aid.linear(prescribe(prescribed_for)) if prescribed_for else UNAIDED
        )
    if compression and len(aid.gains) > 1:
        raise click.ClickException("The table has several input levels, and so its own compression.")
    return Aid((aid.compressed(compression) if compression else aid).gains, lowering)


@click.command("spif-people")
@click.option(
    "--thresholds",
    type=_FILE,
    metavar="FILE",
    help="People's audiograms, with quiet_db_spl and noise_db_spl.",
)
@run_options
def spif_people(thresholds: Path | None, as_json: bool, **options: Any) -> None:
    """Hold the prediction against filtered speech, and against people's thresholds."""
    from edgetone_lab.spif.people import hold_against_people, read_people
    from edgetone_lab.spif.summary import describe_people

    with refusals():
        people = read_people(thresholds) if thresholds else []
    with RunOptions(**options).started("calibrated", has_prt=False) as (scorer, material):
        _show(hold_against_people(scorer, material, people), describe_people, as_json)


@click.command("spif-validate")
@click.option("--output", type=FOLDER, help="Write validation.json, neurograms.png and curves.png here.")
@run_options
def spif_validate(output: Path | None, as_json: bool, **options: Any) -> None:
    """Run Hines & Harte's three listeners at all their levels."""
    from edgetone_lab.spif.figures import neurogram_figure, validation_figure
    from edgetone_lab.spif.summary import describe_validation
    from edgetone_lab.spif.validation import validate

    if output:
        with _writing(output):
            output.mkdir(parents=True, exist_ok=True)
    with RunOptions(**options).started(None, has_prt=True) as (scorer, material):
        validation = validate(scorer.simulator, material, scorer.seed)
        _show(validation, describe_validation, as_json)
        if output:
            with _writing(output):
                (output / "validation.json").write_text(_encode(validation) + "\n", encoding="utf-8")
            shown = next(
                (word for word in material.test_words if word.name == "ship"), material.test_words[0]
            )
            _save(neurogram_figure(scorer.simulator, shown, scorer.seed), output / "neurograms.png")
            _save(validation_figure(validation), output / "curves.png")


@click.command("spif-fitting")
@click.argument("exam", type=click.Path(dir_okay=False, path_type=Path))
@ear_option
@click.option("--level", type=LEVEL, metavar="DB_SPL", default=65.0, show_default=True, help="Speech level.")
@click.option(
    "--multiples",
    metavar="X,...",
    default="0.7,1,1.4,1.7,2.5",
    show_default=True,
    callback=numbers(Number(0.25, 32)),
    help="How far the gain reaches into the dead region, in multiples of its edge.",
)
@click.option(
    "--prt",
    type=LEVEL,
    metavar="DB_SPL",
    help="This ear's unaided PRT, if it was measured. It adds percentages.",
)
@click.option(
    "--aid", "tables", type=_FILE, metavar="FILE", multiple=True, help="An aid's own gains. May be repeated."
)
@aid_options
@noise_option
@scoring_option
@figure_option
@run_options
def spif_fitting(
    exam: Path,
    ear: Ear | None,
    level: float,
    multiples: list[float],
    prt: float | None,
    tables: tuple[Path, ...],
    compression: float | None,
    lowering: "Lowering | None",
    noise: float | None,
    scoring: str | None,
    figure: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare hearing-aid fittings for an EXAM exported as JSON."""
    record = _read_exam(exam)

    from edgetone_lab.spif.fitting import Fittings, choose_ear, compare_fittings
    from edgetone_lab.spif.gain_table import read_aid
    from edgetone_lab.spif.summary import describe_comparison

    if len(tables) > MAX_AIDS:
        raise click.ClickException(f"Give --aid {MAX_AIDS} times at most.")
    with refusals():
        ear = choose_ear(record, ear)
        own = {f"Aid {n}: {printable(path.stem)[:20]}": read_aid(path) for n, path in enumerate(tables, 1)}
    fittings = Fittings(multiples, own, compression, lowering)
    with RunOptions(**options).started(scoring, prt is not None) as (scorer, material):
        masker = material.noise(noise, scorer.seed)
        comparison = compare_fittings(scorer, material, record, ear, fittings, level, masker, prt)
    _show(comparison, describe_comparison, as_json)
    if figure:
        from edgetone_lab.spif.figures import fitting_figure

        _save(fitting_figure(comparison), figure)


@click.command("spif-bench")
@seed_option
@json_option
def spif_bench(seed: int, as_json: bool) -> None:
    """Time a neurogram beside 50 full fibres and brucezilany."""
    from threadpoolctl import threadpool_limits

    from edgetone_lab.spif.bench import benchmark
    from edgetone_lab.spif.speech import speak
    from edgetone_lab.spif.summary import describe_benchmark

    with refusals(), threadpool_limits(1):
        result = benchmark(speak("ship", ("sh", "ih", "p")), seed)
    _show(result, describe_benchmark, as_json)


COMMANDS: list[click.Command] = [spif, spif_validate, spif_people, spif_fitting, spif_bench]
