"""The options that describe an exam, shared by `edgetone run` and `edgetone-lab simulate`."""

import re
from pathlib import Path
from typing import Any

import click

from dsp.stimuli import EARS
from edgetone.files import Supplied, cells
from edgetone.records import request
from edgetone.records.request import METHODS, TEN_FREQS_HZ, TESTS, ExamRequest, Method, Test
from ui_tui.commands.output import PATH, Failure, one_of, together
from ui_tui.supplied import lowest, parse_uncomfortable, read_mapped

choose_option = click.option(
    "--choose", metavar="WHICH", help="The audiogram to take from a file that holds several."
)

mapping_option = click.option(
    "--mapping",
    type=PATH,
    metavar="FILE",
    help="What a table's columns mean, edited from `edgetone audiogram --columns`. It is remembered.",
)

exam_options = together(
    click.option("--ear", type=one_of([*EARS, "both"]), help="The ear to test.  [required]"),
    click.option(
        "--audiogram",
        type=PATH,
        metavar="FILE",
        help="Start from these thresholds instead of measuring them.",
    ),
    choose_option,
    mapping_option,
    click.option(
        "--method",
        type=one_of(METHODS),
        default=METHODS[0],
        show_default=True,
        help="published follows the 2018 paper to the letter.",
    ),
    click.option(
        "--tests",
        metavar="LIST",
        default=",".join(request.DEFAULT_TESTS),
        show_default=True,
        help=f"Any of {','.join(TESTS)}. ten is the clinical TEN(HL) test.",
    ),
    click.option(
        "--ten-frequencies",
        metavar="LIST",
        help=f"For the TEN(HL) test, any of {','.join(map(str, TEN_FREQS_HZ))}.  [default: all]",
    ),
    click.option(
        "--uncomfortable",
        type=(one_of([*EARS, "both"]), str),
        multiple=True,
        metavar="EAR LEVELS",
        help="Levels in dB HL that are known to be too loud, such as: right 500=90,2000=100",
    ),
    click.option(
        "--always-test", is_flag=True, help="Look for a dead region even if no threshold suggests one."
    ),
)
"""Those that `build_request` takes, from `ear` to `always_test`."""


def build_request(
    patient: str | None,
    ear: str | None,
    audiogram: Path | None,
    choose: str | None,
    method: Method,
    tests: str,
    ten_frequencies: str | None = None,
    mapping: Path | None = None,
    uncomfortable: tuple[tuple[str, str], ...] = (),
    **more: Any,
) -> ExamRequest:
    """`more` holds further fields of the request. A simulation has no `patient`, and takes anyone's file."""
    if ear is None:
        raise click.UsageError("Missing option '--ear'. Choose from: right, left, both")
    ears = tuple(side for side in EARS if ear in (side, "both"))
    chosen_tests = _parse_tests(tests)
    if chosen_tests == ("ten",) and audiogram is None:
        chosen_tests = ("audiogram", "ten")
    if ten_frequencies is not None and "ten" not in chosen_tests:
        raise Failure("--ten-frequencies is for the TEN(HL) test: add ten to --tests")
    patient = None if patient is None else request.patient_id(patient)
    if audiogram is None and (choose is not None or mapping):
        raise Failure("--choose and --mapping are for an audiogram's file: give --audiogram too")
    # The other ear's thresholds go along, for masking.
    given = read_mapped(audiogram, choose, patient, mapping) if audiogram else Supplied()
    if audiogram and (missing := [ear for ear in ears if not given.air.get(ear)]):
        raise Failure(
            f"{audiogram} has no thresholds for the {' or the '.join(missing)} ear: "
            "add them, choose another --ear, or leave out --audiogram to measure them"
        )
    if ten_frequencies is not None:
        more["ten_freqs_hz"] = parse_frequencies(ten_frequencies)
    more |= {"audiograms": given.air, "bone": given.bone, "origins": given.origins}
    typed = [parse_uncomfortable(side, text) for side, text in uncomfortable]
    more["uncomfortable"] = lowest(given.uncomfortable, *typed)
    return ExamRequest(patient or "simulated", ears, method, chosen_tests, **more)


def parse_frequencies(text: str) -> tuple[int, ...]:
    """Such as `500,1000`, `1k 1.5k` or `2000 Hz`. The request says which of them the TEN(HL) test takes."""
    typed = re.split(r"[\s,;]+", re.sub(r"\s*(k?)hz", r"\1", text.casefold()).strip(" ,;"))
    return tuple(sorted(set(map(cells.hertz, typed))))


def _parse_tests(text: str) -> tuple[Test, ...]:
    names = text.replace(",", " ").casefold().split()
    if unknown := [name for name in names if name not in TESTS]:
        raise Failure(f"there is no test {unknown[0]!r}: --tests takes any of {', '.join(TESTS)}")
    return tuple(test for test in TESTS if test in names)
