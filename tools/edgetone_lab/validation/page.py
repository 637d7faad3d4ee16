"""Runs a study and keeps its results in a JSON file, and writes the validation page from those files."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from edgetone.files import FormatError, Supplied
from edgetone_lab.people.cochleae import measured_ears
from edgetone_lab.people.reading import TuningCurve, held_back
from edgetone_lab.validation import (
    audiogram_study,
    bedside_study,
    paper_study,
    prior_study,
    ptc_study,
    regions_study,
    ten_study,
)
from edgetone_lab.validation.audiogram_prior import survey_ears
from edgetone_lab.validation.marking import Marked, mark
from edgetone_lab.workers import run_all

NEEDS = {"survey": "audiograms", "bedside": "clinic", "people": "curves", "prior": "curves"}
"""The option that names each study's file."""

_OPENING = """# Validation

**Every exam here is simulated.** The command `edgetone-lab validate` writes each section, given the options
under it. The method was tuned on other seeds and other people than those reported here.

[The simulated patients](../tools/edgetone_lab/cohorts.py) listen at their best living place. Their filters
come from three models (roex, Chen and compressive gammachirp) unless a section says otherwise, and their
supplied audiograms have 3 dB of error. The columns mean this:

- **Wrong**: a dead ear was cleared, a live one was called dead, or the wrong kind of region was named.
- **False alive** and **false dead**: the map is wrong in that way over more than 1 Cam.
- **RMS** and **bias**: the edges' root-mean-square and mean error, in Cam. **Close** is within 0.3 Cam.
- **Holds**: how often the 90% interval holds the true edge. **Width** is its median width in Cam.
- **Questions** include practice and checks, and **minutes** allow 1 s for each answer.
- **Dose**: the share of the daily limit for noise.
"""


class Kept(msgspec.Struct, frozen=True, omit_defaults=True):
    """A study's results: each exam of a study of regions, or the finished section of another."""

    options: str
    exams: list[Marked] = []
    text: str = ""


def run(
    folder: Path,
    name: str,
    ears: int,
    seed: int,
    survey: Sequence[Supplied],
    curves: Sequence[TuningCurve] = (),
    clinic: Sequence[Supplied] = (),
) -> None:
    """`survey`, `curves` and `clinic` are empty if none were given."""
    curves = [curve for curve in curves if held_back(curve.person)]
    results = folder / "validation"
    results.mkdir(parents=True, exist_ok=True)
    studies: dict[str, Callable[[], str]] = {
        "published": lambda: paper_study.own_model_study(ears, seed),
        "figures": lambda: paper_study.figures_study(ears, seed, results),
        "audiogram": lambda: audiogram_study.study(ears, seed, results, survey_ears(survey, fitted=False)),
        "bedside": lambda: bedside_study.study(ears, seed, clinic),
        "prior": lambda: prior_study.study(curves, seed, results),
        "ten": lambda: ten_study.study(ears, seed),
        "ptc": lambda: ptc_study.study(ears, seed, results),
    }
    if name == "bedside" and not bedside_study.chosen(clinic, seed):
        raise FormatError("the clinic's file has too few patients with air and bone thresholds in both ears")
    if name in ("prior", "people") and not measured_ears(curves):
        raise FormatError("the people who are held back from the fit have no impaired ear with two curves")
    file = "audiograms" if survey and name == "audiogram" else NEEDS.get(name)
    options = f"--only {name} --ears {ears} --seed {seed}" + (f" --{file} FILE" if file else "")
    if name in studies:
        kept = Kept(options, text=studies[name]().strip())
    elif jobs := regions_study.jobs(
        name, ears, seed, [person.air for person in survey], measured_ears(curves)
    ):
        kept = Kept(options, run_all(mark, jobs, name))
    else:
        raise FormatError("no right ear in the audiogram file has a loss that raises the question")
    (results / f"{name}.json").write_bytes(msgspec.json.encode(kept).replace(b"},{", b"},\n{") + b"\n")


def write(folder: Path, names: Sequence[str]) -> str:
    """A section for each of these studies that has results."""
    parts = [_OPENING]
    for name in names:
        path = folder / "validation" / f"{name}.json"
        if not path.exists():
            continue
        try:
            kept = msgspec.json.decode(path.read_bytes(), type=Kept)
        except msgspec.DecodeError as error:
            raise FormatError(f"cannot read {path} ({error}): run --only {name} again") from None
        parts.append(f"{kept.text or regions_study.SECTIONS[name](kept.exams)}\n\n`{kept.options}`\n")
    page = "\n".join(parts)
    (folder / "validation.md").write_text(page, "utf-8")
    return page
