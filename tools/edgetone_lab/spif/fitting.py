"""What a hearing aid does for a measured ear: no aid, NAL-RP, and NAL-RP limited at multiples of the edge.

Nobody has measured a PRT for each fitting, so one NPRT serves them all. That assumption goes with every
result.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from dsp.stimuli import Ear
from edgetone_lab.spif import nal_rp
from edgetone_lab.spif.cochlea import CFS_HZ, fit_notes
from edgetone_lab.spif.curve import Material, Provenance, percent_correct, silence_notes
from edgetone_lab.spif.errors import SpifError
from edgetone_lab.spif.nerve import Floats
from edgetone_lab.spif.scoring import NORMAL_PRT_DB_SPL, Listener, Scorer, Trial
from firmware_app.records.audiogram import FREQ_RANGE_HZ, Audiogram
from firmware_app.records.result import EarResult, ExamRecord

UNAIDED = "Unaided"
FULL = "NAL-RP"

_RECOVERY_DB = 20.0


class FittingScore(Struct, frozen=True):
    """`score` is the mean phoneme score, which has no ceiling and needs no PRT.

    `score_less_full` sets it against full NAL-RP word by word. Each `_error` is one standard error.
    """

    fitting: str
    limit_hz: int | None
    gain_db: nal_rp.Gains
    percent_correct: float
    percent_error: float
    score: float
    score_error: float
    score_less_full: float
    score_less_full_error: float


class ModelEar(Struct, frozen=True):
    """The exam's audiogram, with or without its dead region."""

    dead_region: bool
    silence_percent: float
    fittings: list[FittingScore]


class Comparison(Struct, frozen=True):
    exam: str
    ear: Ear
    simulated_exam: bool
    edge_hz: int | None
    level_db_spl: float
    assumption: str
    nprt: float
    model_ears: list[ModelEar]
    notes: list[str]
    provenance: Provenance
    simulated: bool = True


def choose_ear(record: ExamRecord, ear: Ear | None) -> Ear:
    """The ear that was asked for, else the only one with a dead region, else the only one."""
    tested = [name for name, result in record.ears.items() if result.audiogram]
    if not tested:
        raise SpifError("The exam has no audiogram. Export it again when it has finished.")
    if ear is not None:
        if ear not in tested:
            raise SpifError(f"The exam has no audiogram for the {ear} ear. Use --ear {tested[0]}.")
        return ear
    candidates = [name for name in tested if _edge_hz(record.ears[name])] or tested
    if len(candidates) > 1:
        raise SpifError("The exam has two ears. Choose one with --ear right or --ear left.")
    return candidates[0]


def compare_fittings(
    scorer: Scorer,
    material: Material,
    record: ExamRecord,
    ear: Ear,
    level_db_spl: float,
    multiples: Sequence[float],
    unaided_prt_db_spl: float | None,
) -> Comparison:
    result = record.ears[ear]
    edge_hz = _edge_hz(result)
    cochlea = scorer.simulator.fit(result.audiogram)
    full = nal_rp.prescribe(result.audiogram)
    limits_hz = {f"{m:g} x edge": round(m * edge_hz) for m in sorted(multiples)} if edge_hz else {}
    aids = {UNAIDED: nal_rp.NO_GAIN} | {name: nal_rp.limited(full, hz) for name, hz in limits_hz.items()}
    aids[FULL] = full

    if unaided_prt_db_spl is None:
        threshold = Trial(Listener(), material.threshold_words, NORMAL_PRT_DB_SPL)
        source = f"a normal ear at {NORMAL_PRT_DB_SPL:g} dB SPL, as no PRT was measured for this ear"
    else:
        threshold = Trial(Listener(cochlea, edge_hz=edge_hz), material.threshold_words, unaided_prt_db_spl)
        source = f"this ear unaided at its PRT of {unaided_prt_db_spl:g} dB SPL"
    heard = [Trial(Listener(cochlea, aid_db), material.test_words, level_db_spl) for aid_db in aids.values()]
    scorer.prepare([threshold, material.control(Listener()), *heard])
    at_prt = scorer.scores(threshold)

    def percent(scores: Floats) -> tuple[float, float]:
        return percent_correct(scores, at_prt, np.random.default_rng(scorer.seed))

    def model_ear(dead_above_hz: int | None) -> ModelEar:
        scores = {
            name: scorer.scores(
                Trial(Listener(cochlea, aid_db, dead_above_hz), material.test_words, level_db_spl)
            )
            for name, aid_db in aids.items()
        }
        silence_percent, _ = percent(
            scorer.scores(material.control(Listener(cochlea, edge_hz=dead_above_hz)))
        )
        fittings = [
            FittingScore(
                name, limits_hz.get(name), aids[name], *percent(s), *_mean(s), *_mean(s - scores[FULL])
            )
            for name, s in scores.items()
        ]
        return ModelEar(dead_above_hz is not None, silence_percent, fittings)

    model_ears = [model_ear(edge_hz), model_ear(None)] if edge_hz else [model_ear(None)]
    return Comparison(
        exam=record.exam,
        ear=ear,
        simulated_exam=record.simulated,
        edge_hz=edge_hz,
        level_db_spl=level_db_spl,
        assumption=f"PRT assumption: every fitting is scored against one threshold, that of {source}.",
        nprt=round(float(np.median(at_prt)), 5),
        model_ears=model_ears,
        notes=[
            *_edge_notes(result.audiogram, edge_hz),
            *silence_notes(max(model.silence_percent for model in model_ears)),
            *fit_notes(cochlea),
        ],
        provenance=material.provenance(scorer),
    )


def _edge_hz(result: EarResult) -> int | None:
    if result.outcome != "dead_region" or result.edge is None:
        return None
    if not FREQ_RANGE_HZ[0] <= result.edge.estimate_hz <= FREQ_RANGE_HZ[1]:
        raise SpifError(f"The exam's edge, {result.edge.estimate_hz} Hz, is not audible. Export it again.")
    return result.edge.estimate_hz


def _mean(scores: Floats) -> tuple[float, float]:
    by_word = scores.mean(axis=1)
    error = by_word.std(ddof=1) / np.sqrt(len(by_word)) if len(by_word) > 1 else 0.0
    return round(float(by_word.mean()), 5), round(float(error), 5)


def _edge_notes(audiogram: Audiogram, edge_hz: int | None) -> list[str]:
    if edge_hz is None:
        return ["The exam names no edge for this ear, so only no aid and full NAL-RP are compared."]
    if edge_hz < CFS_HZ[0]:
        return [f"The edge lies below the model's lowest channel, {CFS_HZ[0]:.0f} Hz: the dead ear is deaf."]
    above = [point for point in sorted(audiogram, key=lambda point: point.freq_hz) if point.freq_hz > edge_hz]
    levels_db_hl = np.array([np.inf if p.status == "no_response" else p.level_db_hl for p in above], float)
    worst_so_far = np.maximum.accumulate(np.minimum(levels_db_hl, nal_rp.PROFOUND_DB_HL))
    if (worst_so_far - levels_db_hl >= _RECOVERY_DB).any():
        return [
            "Thresholds recover above the edge, but the model takes the ear as dead from the edge upward."
        ]
    return []
