"""The speech tests' commands. Importing this module is cheap: each command imports what it needs.

A result's attributes are its JSON, and its `str` is its text.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import msgspec
from threadpoolctl import threadpool_limits

from dsp.stimuli import EARS, OTHER, Ear
from edgetone.files import FormatError, read_text
from edgetone.files.text import printable
from edgetone.records.conduction import Conduction
from edgetone.records.result import ExamRecord
from edgetone_lab.spif import SpifError
from ui_tui.commands.exam_options import choose_option, mapping_option
from ui_tui.commands.output import PATH, json_option, one_of, together, write
from ui_tui.supplied import read_mapped
from ui_tui.words import plain

MAX_AIDS = 20
MAX_VALUES = 50
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


class Number(click.FloatRange):
    """Unlike its parent, this refuses `nan`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


def numbers(*kinds: Number, example: str = "") -> Callable[[str], list[float]]:
    """A list of one kind of number or, as the `example` shows, one number of each kind."""

    def parse(text: str) -> list[float]:
        items = text.replace(",", " ").split()
        if example and len(items) != len(kinds):
            raise click.BadParameter(f"give {len(kinds)} numbers, as in {example}.")
        if not 1 <= len(items) <= MAX_VALUES:
            raise click.BadParameter(f"give 1 to {MAX_VALUES} numbers, with commas between.")
        return [kind(item) for kind, item in zip(cycle(kinds), items, strict=False)]

    return parse


def _figure(text: str) -> Path:
    """Checked before the run, which may be long."""
    if (path := Path(text)).suffix.lower() not in FIGURE_SUFFIXES:
        raise click.BadParameter(f"the name must end in {', '.join(FIGURE_SUFFIXES)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise click.BadParameter(f"{path} is no file in a folder that exists.")
    return path


LEVEL, RATIO, FREQUENCY = Number(-20, 120), Number(1, 10), Number(250, 8000)
LOWERING, EXPANSION = numbers(FREQUENCY, RATIO, example="1500,2.5"), numbers(LEVEL, RATIO, example="35,2")
FOLDER = click.Path(file_okay=False, path_type=Path)
option = partial(click.option, show_default=True)
seed_option = option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", default=0)
run_options = together(
    option("--lists", type=click.IntRange(1), metavar="N", help="Lists to score. Default: 2; with a PRT, 5."),
    seed_option,
    option("--speech", type=FOLDER, help="Your own labelled recordings, in place of flite."),
    option("--cache", type=FOLDER, help="Default: ~/.cache/edgetone/spif."),
    option("--workers", type=click.IntRange(1, 256), metavar="N", help="Default: one a core."),
    json_option,
)
ear_options = together(
    option("--ear", type=one_of(EARS), help="Needed if the file has two."),
    option("--compression", type=RATIO, metavar="RATIO", help="Of a linear aid, in six bands."),
    option("--lowering", type=LOWERING, metavar="HZ,RATIO", help="Compress the frequencies above HZ."),
    # The next three defaults are a typical aid's.
    option("--aid-noise", type=Number(-100, 80), metavar="DB_SPL", default=25, help="Microphone noise."),
    option("--expansion", type=EXPANSION, metavar="KNEE_DB_SPL,RATIO", default="35,2", help="Of each band."),
    option("--max-output", type=Number(60, 150), metavar="DB_SPL", default=115, help="The aid's limit."),
    option("--noise", type=Number(0, 100), metavar="DB_SPL", help="Add a steady speech-shaped noise."),
    option(
        "--scoring",
        type=one_of(["calibrated", "corrected", "paper"]),
        help="With the paper's, silence gets half right.  [default: calibrated; with --prt, corrected]",
    ),
    option("--figure", type=_figure, metavar="FILE", help="Draw the result as PNG, SVG or PDF."),
    run_options,
)


def _json(result: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result, enc_hook=vars), indent=0) + b"\n"


def _show(result: object, as_json: bool) -> None:
    write(_json(result) if as_json else plain(f"{result}\n"))


def _read_exam(path: Path) -> ExamRecord:
    try:
        return msgspec.json.decode(read_text(path), type=ExamRecord)
    except (msgspec.DecodeError, RecursionError) as error:
        remedy = "Make one with: edgetone export EXAM --format json"
        raise FormatError(f"{path} is not an exported exam ({error}). {remedy}") from error


def _one_ear(ears: Sequence[Ear], wanted: Ear | None) -> Ear:
    """Of the `ears` that have an audiogram."""
    if not ears:
        raise SpifError("The exam has no audiogram. Export it again when it has finished.")
    if wanted is None and len(ears) > 1:
        raise SpifError("The file has two ears. Choose one with --ear right or --ear left.")
    if wanted not in (None, *ears):
        raise SpifError(f"The file has no {wanted} ear with an audiogram. Use --ear {ears[0]}.")
    return wanted or ears[0]


def _check_together(asked: SimpleNamespace) -> None:
    prescribed = asked.fitting == "nal-rp"
    if asked.audiogram is None and (prescribed or asked.choose or asked.mapping):
        raise SpifError("--fitting nal-rp, --choose and --mapping need thresholds: add --audiogram FILE.")
    if asked.edge and asked.upper_edge and asked.upper_edge <= asked.edge:
        raise SpifError("A region starts at --edge and ends at --upper-edge: make that the higher.")
    if asked.aid and prescribed:
        raise SpifError("Give --fitting or --aid, not both.")
    for name in () if asked.aid or prescribed else ("compression", "aid_noise", "expansion", "max_output"):
        if click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise SpifError(f"--{name.replace('_', '-')} needs an aid: add --fitting or --aid.")
    if not asked.levels and (asked.prt is not None or asked.figure):
        raise SpifError("--prt and --figure are for a curve: add --levels.")
    if asked.prt is None and asked.scoring not in (None, "calibrated"):
        raise SpifError("Only the calibrated scoring predicts a threshold: add --prt.")


@click.command("spif")
@option("--audiogram", type=PATH, metavar="FILE", help="An exam brings its map. Default: a normal ear.")
@choose_option
@mapping_option
@option("--edge", type=FREQUENCY, metavar="HZ", help="The ear is dead above this frequency.")
@option("--upper-edge", type=FREQUENCY, metavar="HZ", help="It is dead below this one.")
@option("--fitting", type=one_of(["none", "nal-rp"]), default="none")
@option("--aid", type=PATH, metavar="FILE", help="An aid's own gains, in place of --fitting.")
@option("--prt", type=LEVEL, metavar="DB_SPL", help="Where this ear, so fitted, got half the phonemes.")
@option("--levels", type=numbers(LEVEL), metavar="DB_SPL,...", help="Speech levels, for a curve.")
@ear_options
def spif(**options: Any) -> None:
    """Simulate a speech test: the threshold, or phonemes right by level."""
    _check_together(asked := SimpleNamespace(**options))
    from edgetone_lab.spif import aid, cochlea, curve, figures, gain_table, nal_rp, run, threshold

    thresholds, region = Conduction(), cochlea.DeadRegion(asked.edge, asked.upper_edge)
    if asked.audiogram:
        supplied = read_mapped(asked.audiogram, asked.choose, None, asked.mapping)
        ear = _one_ear(list(supplied.air), asked.ear)
        given = {side: Conduction(supplied.air.get(side, ()), supplied.bone.get(side, ())) for side in EARS}
        thresholds = given[ear].credible(given[OTHER[ear]])
        if not (asked.edge or asked.upper_edge):
            with suppress(FormatError, KeyError):  # Only an exported exam has a map.
                region = cochlea.DeadRegion.of(_read_exam(asked.audiogram).ears[ear])
    worn = gain_table.read_aid(asked.aid) if asked.aid else aid.UNAIDED
    if asked.fitting == "nal-rp":
        worn = aid.Aid.linear(nal_rp.prescribe(thresholds.air))
    if asked.compression and len(worn.gains) > 1:
        raise SpifError("The table has several input levels, and so its own compression.")
    if worn is not aid.UNAIDED or asked.lowering:
        worn = (worn.compressed(asked.compression) if asked.compression else worn).built(asked)

    found, measured, prt = None, None, asked.prt
    with run.started(asked, has_prt=prt is not None) as scorer:
        listener = scorer.listener(thresholds, worn, region)
        if prt is None:
            found = threshold.SpeechThreshold(scorer, listener)
            prt = found.threshold_db_spl
        if asked.levels and prt is not None:
            measured = curve.SpeechCurve(scorer, listener, prt, asked.levels)
    if found and measured:
        fields = vars(found) | vars(measured) | {"notes": list(dict.fromkeys(found.notes + measured.notes))}
        _show(fields if asked.as_json else f"{found}\n\n{measured}", asked.as_json)
    else:
        _show(found or measured, asked.as_json)
    if asked.figure and measured:
        figures.draw_curves(asked.figure, {"listener": measured})


@click.command("spif-fitting")
@click.argument("exam", type=PATH)
@option("--level", type=LEVEL, metavar="DB_SPL", default=65.0, help="Speech level.")
@option(
    "--multiples",
    type=numbers(Number(0.25, 32)),
    metavar="X,...",
    default="0.7,1,1.4,1.7,2.5",
    help="How far the gain reaches into the dead region, in multiples of its edge.",
)
@option("--prt", type=LEVEL, metavar="DB_SPL", help="The measured, unaided PRT. It adds percentages.")
@option("--aid", type=PATH, metavar="FILE", multiple=True, help="An aid's gains. May repeat.")
@ear_options
def spif_fitting(**options: Any) -> None:
    """Compare hearing-aid fittings for an EXAM exported as JSON."""
    from edgetone_lab.spif import aid, cochlea, figures, fitting, gain_table, run

    asked = SimpleNamespace(**options)
    if len(asked.aid) > MAX_AIDS:
        raise SpifError(f"Give --aid {MAX_AIDS} times at most.")
    record = _read_exam(asked.exam)
    ears = [side for side, result in record.ears.items() if result.audiogram]
    if asked.ear is None:
        ears = [side for side in ears if cochlea.DeadRegion.of(record.ears[side]).dead_cfs_hz] or ears
    ear = fitting.MeasuredEar(record, _one_ear(ears, asked.ear))
    own = {f"Aid {n}: {printable(p.stem)[:20]}": gain_table.read_aid(p) for n, p in enumerate(asked.aid, 1)}
    tried = list(ear.fittings(asked.multiples, own, aid.UNAIDED.built(asked), asked.compression))
    with run.started(asked, has_prt=asked.prt is not None) as scorer:
        comparison = fitting.FittingComparison(scorer, ear, tried, asked.level, asked.prt)
    _show(comparison, asked.as_json)
    if asked.figure:
        figures.draw_fittings(asked.figure, comparison)


@click.command("spif-people")
@option("--thresholds", type=PATH, metavar="FILE", help="Audiograms, quiet_db_spl and noise_db_spl.")
@option("--aided", type=PATH, metavar="FILE", help="The same listeners' thresholds, by fitting.")
@option("--gains", type=PATH, metavar="FILE", help="Those fittings' gains, by band and its level.")
@run_options
def spif_people(thresholds: Path | None, aided: Path | None, gains: Path | None, **options: Any) -> None:
    """Hold the prediction against filtered speech, and against people's thresholds."""
    from edgetone_lab.spif import people, run

    if (aided or gains) and not (thresholds and aided and gains):
        raise SpifError("An aid's benefit needs all of --thresholds, --aided and --gains.")
    measured = people.read_people(thresholds, aided, gains) if thresholds else []
    with run.started(SimpleNamespace(**options), has_prt=False) as scorer:
        _show(people.AgainstPeople(scorer, measured), options["as_json"])


@click.command("spif-validate")
@option("--output", type=FOLDER, help="Write validation.json, neurograms.png and curves.png here.")
@run_options
def spif_validate(output: Path | None, as_json: bool, **options: Any) -> None:
    """Run Hines & Harte's three listeners at all their levels."""
    from edgetone_lab.spif import figures, run, validation

    if output:
        output.mkdir(parents=True, exist_ok=True)
    with run.started(SimpleNamespace(**options), has_prt=True) as scorer:
        _show(result := validation.Validation(scorer), as_json)
        if output:
            (output / "validation.json").write_bytes(_json(result))
            figures.draw_neurograms(output / "neurograms.png", scorer)
            figures.draw_curves(output / "curves.png", *result.curves.values())


@click.command("spif-bench")
@seed_option
@json_option
def spif_bench(seed: int, as_json: bool) -> None:
    """Time a neurogram beside 50 full fibres and brucezilany."""
    from edgetone_lab.spif import bench, speech

    with threadpool_limits(1):
        _show(bench.Benchmark(speech.speak("ship", ("sh", "ih", "p")), seed), as_json)


COMMANDS: list[click.Command] = [spif, spif_validate, spif_people, spif_fitting, spif_bench]
