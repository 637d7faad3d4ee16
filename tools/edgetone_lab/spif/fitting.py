"""What a hearing aid does for a measured ear: no aid, NAL-RP, NAL-RP limited at the edge, and any other aid.

The fittings are compared by their mean scores. A percentage needs a threshold that was measured on this ear.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct

from dsp.scales import Floats
from dsp.stimuli import Ear
from edgetone.records.result import ExamRecord
from edgetone_lab.spif import SpifError, nal_rp
from edgetone_lab.spif.aid import UNAIDED, Aid, Lowering
from edgetone_lab.spif.cochlea import DeadRegion
from edgetone_lab.spif.curve import Material, Provenance, most_notes, percent_correct, silence_notes
from edgetone_lab.spif.scoring import Scorer, SpeechListener, WordTrial
from edgetone_lab.spif.stimulus import Noise

NO_AID = "Unaided"
FULL = "NAL-RP"
_NO_EDGE = "The exam names no edge for this ear, so the gain is not limited at one."
_NO_PERCENT = "No percentage is given, since that needs this ear's measured PRT."
_NO_LEARNING = (
    "The score is likeness to a normal ear, so it gives no credit for a lowered sound that is learned."
)


_Limits = dict[str, tuple[int | None, int | None]]


class FittingScore(Struct, frozen=True):
    """`score` is the mean phoneme score, which has no ceiling and needs no PRT.

    The gain ends at `limit_hz`, and starts, or starts again, at `from_hz`. `score_less_full` sets it against
    full NAL-RP word by word. Each `_error` is one standard error.
    """

    fitting: str
    limit_hz: int | None
    from_hz: int | None
    gain_db: nal_rp.Gains
    percent_correct: float | None
    percent_error: float | None
    score: float
    score_error: float
    score_less_full: float
    score_less_full_error: float

    @property
    def band(self) -> str:
        """Where the gain is cut, in words; empty if nowhere."""
        if self.limit_hz and self.from_hz:
            return f"not {self.limit_hz}-{self.from_hz} Hz"
        return f"{self.limit_hz} Hz" if self.limit_hz else f"from {self.from_hz} Hz" if self.from_hz else ""


class ModelEar(Struct, frozen=True):
    """The exam's audiogram, with its dead region, without, or dead wherever its map is not alive."""

    title: str
    dead_region: bool
    dead_cfs_hz: list[float]
    silence_percent: float | None
    fittings: list[FittingScore]


class FittingComparison(Struct, frozen=True):
    """`normal_score` is a normal ear's, at this level and in this noise."""

    exam: str
    ear: Ear
    simulated_exam: bool
    edge_hz: float | None
    upper_edge_hz: float | None
    level_db_spl: float
    noise_db_spl: float | None
    assumption: str
    nprt: float | None
    normal_score: float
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
    candidates = [name for name in tested if DeadRegion.of(record.ears[name]).dead_cfs_hz] or tested
    if len(candidates) > 1:
        raise SpifError("The exam has two ears. Choose one with --ear right or --ear left.")
    return candidates[0]


@dataclass(frozen=True)
class Fittings:
    """What is compared with NAL-RP. Each aid is also tried with the `compression`, and the `lowering`."""

    multiples: Sequence[float]
    own: dict[str, Aid]
    compression: float | None = None
    lowering: Lowering | None = None

    def aids(self, full_db: nal_rp.Gains, limits_hz: _Limits) -> dict[str, Aid]:
        limited = {name: nal_rp.limited(full_db, *pair) for name, pair in limits_hz.items()}
        aids = {NO_AID: UNAIDED} | {name: Aid.linear(db) for name, db in limited.items() if db != full_db}
        for name, aid in {FULL: Aid.linear(full_db), **self.own}.items():
            aids[name] = aid
            if self.compression and len(aid.gains) == 1:
                aids[f"{name}, {self.compression:g}:1"] = aid.compressed(self.compression)
            if self.lowering:
                aids[f"{name}, lowered"] = Aid(aid.gains, self.lowering)
        return aids


def compare_fittings(
    scorer: Scorer,
    material: Material,
    record: ExamRecord,
    ear: Ear,
    fittings: Fittings,
    level_db_spl: float,
    noise: Noise | None,
    unaided_prt_db_spl: float | None,
) -> FittingComparison:
    result = record.ears[ear]
    region = DeadRegion.of(result)
    mapped = scorer.listener(result.audiogram, region=region)
    limits_hz = _limits_hz(region, fittings.multiples)
    aids = fittings.aids(nal_rp.prescribe(result.audiogram), limits_hz)

    def heard(listener: SpeechListener) -> WordTrial:
        return WordTrial(listener, material.test_words, level_db_spl, noise)

    scorer.prepare([heard(SpeechListener()), *(heard(replace(mapped, aid=aid)) for aid in aids.values())])
    at_prt, assumption = None, _NO_PERCENT
    if unaided_prt_db_spl is not None:
        threshold = WordTrial(mapped, material.threshold_words, unaided_prt_db_spl)
        scorer.prepare([threshold, material.control(mapped, noise)])
        at_prt = scorer.scores(threshold)
        assumption = (
            "PRT assumption: every fitting is scored against one threshold, that of this ear unaided at its "
            f"PRT of {unaided_prt_db_spl:g} dB SPL."
        )

    def model_ear(dead: DeadRegion) -> ModelEar:
        listener = replace(mapped, region=dead)

        def percent(trial: WordTrial) -> tuple[float | None, float | None]:
            if at_prt is None:
                return None, None
            right, error = percent_correct(scorer.scores(trial), at_prt, np.random.default_rng(scorer.seed))
            return min(right, listener.most_percent), error

        scores = {name: scorer.scores(heard(replace(listener, aid=aid))) for name, aid in aids.items()}
        rows = [
            FittingScore(
                name,
                *limits_hz.get(name, (None, None)),
                aids[name].usual_db,
                *percent(heard(replace(listener, aid=aids[name]))),
                *_mean(each),
                *_mean(each - scores[FULL]),
            )
            for name, each in scores.items()
        ]
        silence_percent, _ = percent(material.control(listener, noise))
        return ModelEar(dead.title, bool(dead.dead_cfs_hz), dead.dead_cfs_hz, silence_percent, rows)

    readings: dict[tuple[float, ...], DeadRegion] = {}
    for reading in region, DeadRegion(), replace(region, unknown_is_dead=True):
        readings.setdefault(tuple(reading.dead_cfs_hz), reading)
    model_ears = [model_ear(reading) for reading in readings.values()]
    notes = [] if limits_hz else [_NO_EDGE]
    if fittings.lowering:
        notes.append(_NO_LEARNING)
    if at_prt is not None:
        notes += most_notes(mapped.most_percent)
        notes += silence_notes(max(model.silence_percent or 0 for model in model_ears))
    return FittingComparison(
        exam=record.exam,
        ear=ear,
        simulated_exam=record.simulated,
        edge_hz=region.edge_hz,
        upper_edge_hz=region.upper_edge_hz,
        level_db_spl=level_db_spl,
        noise_db_spl=noise.level_db_spl if noise else None,
        assumption=assumption,
        nprt=None if at_prt is None else round(float(np.median(at_prt)), 5),
        normal_score=_mean(scorer.scores(heard(SpeechListener())))[0],
        model_ears=model_ears,
        notes=[*notes, *mapped.notes],
        provenance=material.provenance(scorer),
    )


def _limits_hz(region: DeadRegion, multiples: Sequence[float]) -> _Limits:
    """The gain reaches into the region by each multiple, from whichever edges it has.

    Of the two regions beside an island, only the higher limits the gain.
    """
    edge_hz, upper_hz = region.edge_hz, None if region.is_island else region.upper_edge_hz
    if not (edge_hz or upper_hz):
        return {}
    name = "{:g} x edges" if edge_hz and upper_hz else "{:g} x edge" if edge_hz else "edge / {:g}"
    return {
        name.format(m): (round(edge_hz * m) if edge_hz else None, round(upper_hz / m) if upper_hz else None)
        for m in sorted(multiples)
    }


def _mean(scores: Floats) -> tuple[float, float]:
    by_word = scores.mean(axis=1)
    error = by_word.std(ddof=1) / np.sqrt(len(by_word)) if len(by_word) > 1 else 0.0
    return round(float(by_word.mean()), 5), round(float(error), 5)
