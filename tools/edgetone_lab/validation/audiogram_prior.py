"""Fits the audiogram's prior to half of a survey, by maximum likelihood.

    python -m edgetone_lab.validation.audiogram_prior FILE

prints the value of `edgetone.stages.audiogram.prior.SURVEY`. The other half of the survey's
people is left for validation.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from dsp.scales import Floats
from edgetone.files import Supplied, load_all
from edgetone.records.audiogram import Audiogram
from edgetone.stages.audiogram.prior import (
    ARRIVES_AT,
    FREQS_HZ,
    LEVELS_DB_HL,
    STEPS,
    Shape,
    build_chain,
    node_at,
)

_MOST_EARS = 1000
_READING_SD_DB = 2.0
_UNKNOWN_LIMIT_DB_HL = 105.0
_FIRST_GUESS = (17.0, 0.3, 0.5, 1.0, 0.0, -0.5, -0.5, 1.0, 0.5, 0.0, -0.5, -1.0)
_SCALES = np.array([10, 0.3, 1, 0.7, 0.4, 1, 2, 0.3, 0.3, 0.15, 0.3, 0.5])


def survey_ears(entries: Sequence[Supplied], fitted: bool) -> list[Audiogram]:
    """The half that the prior is fitted to, or the other. Both ears of one person fall in the same half."""
    return [
        points
        for entry in entries
        if (zlib.crc32(entry.patient.encode()) % 2 == 0) == fitted
        for points in entry.air.values()
    ]


def fit(ears: Sequence[Audiogram], iterations: int = 25) -> Shape:
    readings = _readings(ears)
    found = minimize(
        lambda scaled: -_mean_log_likelihood(_shape(scaled * _SCALES), readings),
        np.array(_FIRST_GUESS) / _SCALES,
        method="L-BFGS-B",
        options={"maxiter": iterations, "ftol": 1e-4},
    )
    return _shape(np.round(found.x * _SCALES, 2))


def _shape(values: Floats) -> Shape:
    start_db_hl, start_log_sd, *terms = values.tolist()
    return Shape(start_db_hl, start_log_sd, tuple(terms[:5]), tuple(terms[5:]))


def _readings(ears: Sequence[Audiogram]) -> Floats:
    """The likelihood of each ear's points, by frequency, level and ear."""
    readings = np.ones((len(FREQS_HZ), len(LEVELS_DB_HL), len(ears)))
    for ear, points in enumerate(ears):
        for point in points:
            if FREQS_HZ[0] <= point.freq_hz <= FREQS_HZ[-1]:
                level_db_hl = _UNKNOWN_LIMIT_DB_HL if point.level_db_hl is None else point.level_db_hl
                z = (LEVELS_DB_HL - level_db_hl) / _READING_SD_DB
                chance = {"threshold": np.exp(-(z**2) / 2), "no_response": ndtr(z), "at_or_below": ndtr(-z)}
                readings[node_at(point.freq_hz), :, ear] = chance[point.status] + 1e-6
    return readings


def _mean_log_likelihood(shape: Shape, readings: Floats) -> float:
    chain = build_chain(shape)
    ahead = np.repeat(readings[-1][:, None], len(STEPS), axis=1)
    for node in reversed(range(len(FREQS_HZ) - 1)):
        ahead = chain.moves[node] @ ahead[ARRIVES_AT, np.arange(len(STEPS))] * readings[node][:, None]
    return float(np.log(np.tensordot(chain.start, ahead)).mean())


@click.command(help="Fit the audiogram's prior to half of the people in a file of audiograms.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(file: Path) -> None:
    ears = survey_ears(load_all(file), fitted=True)
    if not ears:
        raise click.ClickException("the file has too few people to halve")
    chosen = np.random.default_rng(0).permutation(len(ears))[:_MOST_EARS]
    click.echo(fit([ears[index] for index in chosen]))


if __name__ == "__main__":
    main()
