"""The performance intensity function: phonemes right, by level.

A phoneme is right when its score is above the neurogram phoneme recognition threshold (NPRT), the median
score of other lists at the listener's own phoneme recognition threshold (PRT).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
from msgspec import Struct
from scipy.optimize import least_squares
from scipy.special import expit, logit

from dsp.scales import Floats
from edgetone_lab.spif import SpifError
from edgetone_lab.spif.nal_rp import Gains
from edgetone_lab.spif.scoring import Scorer, SpeechListener, WordTrial
from edgetone_lab.spif.speech import POSITIONS, Speech, Word
from edgetone_lab.spif.stimulus import Noise, with_standard_spectrum

MOST_SILENCE_PERCENT = 10.0  # our choice
NO_GROUND = "This is a model's prediction, and no ground for a fitting or for a prognosis."
BY_CONSTRUCTION = (
    "The curve passes 50% near the PRT by construction. That is no sign of agreement with people."
)

# The lists are as in the paper.
_THRESHOLD_LISTS = 10
_TEST_LISTS = 5
_RESAMPLES = 1000
_LEAST_RISE_PERCENT = 20.0  # five standard errors


class Provenance(Struct, frozen=True):
    """What it takes to get the same figures again."""

    seed: int
    scoring: str
    speech: str
    threshold_lists: list[int]
    test_lists: list[int]
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Material:
    """The words that set the NPRT, and the other words that are scored against it."""

    source: str
    threshold_lists: list[int]
    test_lists: list[int]
    threshold_words: list[Word]
    test_words: list[Word]

    def provenance(self, scorer: Scorer) -> Provenance:
        versions = {name: version(name) for name in ("edgetone", "pyzbc2014", "numpy", "scipy")}
        return Provenance(
            scorer.seed, scorer.scoring.name, self.source, self.threshold_lists, self.test_lists, versions
        )

    def noise(self, level_db_spl: float | None, seed: int) -> Noise | None:
        words = self.test_words + self.threshold_words
        return None if level_db_spl is None else Noise.shaped_like(words, level_db_spl, seed)

    def with_standard_spectrum(self) -> "Material":
        words, count = with_standard_spectrum(self.test_words + self.threshold_words), len(self.test_words)
        source = f"{self.source}, with the standard spectrum"
        return replace(self, source=source, test_words=words[:count], threshold_words=words[count:])

    def control(self, listener: SpeechListener, noise: Noise | None = None) -> WordTrial:
        """Silence costs no hair-cell run, so it is scored on both sets."""
        return WordTrial(listener, self.threshold_words + self.test_words, None, noise)


def choose_material(speech: Speech, lists: int | None) -> Material:
    """Of 20 lists, the paper's: 11 to 20 set the threshold and 6 to 10 are scored. Then come 1 to 5."""
    half = speech.list_count // 2
    if lists is not None and lists > half:
        raise SpifError(f"{speech.list_count} lists make two sets of {half} at most: lower --lists.")
    upper = list(range(half + 1, speech.list_count + 1))[: lists or _THRESHOLD_LISTS]
    lower = [*range(half // 2 + 1, half + 1), *range(1, half // 2 + 1)][: lists or _TEST_LISTS]
    threshold_words, test_words = (
        [word for n in numbers for word in speech.words(n)] for numbers in (upper, lower)
    )
    return Material(speech.source, upper, lower, threshold_words, test_words)


class Logistic(Struct, frozen=True):
    """Rises from the silence score to `top_percent`. `width_db` is the level for one unit of logit."""

    floor_percent: float
    top_percent: float
    midpoint_db_spl: float
    width_db: float

    def percent(self, levels_db_spl: Floats) -> Floats:
        share: Floats = expit((levels_db_spl - self.midpoint_db_spl) / self.width_db)
        return self.floor_percent + (self.top_percent - self.floor_percent) * share

    def level_db_spl(self, percent: float) -> float | None:
        if not self.floor_percent < percent < self.top_percent:
            return None
        share = (percent - self.floor_percent) / (self.top_percent - self.floor_percent)
        return float(self.midpoint_db_spl + self.width_db * logit(share))


class Breakdown(Struct, frozen=True):
    """By level. `scores` holds the least, the three quartiles and the greatest."""

    percent_correct: list[float]
    scores: list[list[float]]


class SpeechCurve(Struct, frozen=True):
    """No percentage passes `most_percent`."""

    levels_db_spl: list[float]
    percent_correct: list[float]
    standard_error: list[float]
    silence_percent: float
    silence_standard_error: float
    gain_db: Gains
    prt_db_spl: float
    nprt: float
    edge_hz: float | None
    upper_edge_hz: float | None
    fit: Logistic | None
    by_position: dict[str, Breakdown]
    notes: list[str]
    provenance: Provenance
    most_percent: float = 100.0
    noise_db_spl: float | None = None
    simulated: bool = True


def curve_trials(
    listener: SpeechListener,
    material: Material,
    prt_db_spl: float,
    levels_db_spl: Sequence[float],
    noise: Noise | None = None,
) -> list[WordTrial]:
    """The threshold, the silence control, then each level."""
    return [
        WordTrial(listener, material.threshold_words, prt_db_spl, noise),
        material.control(listener, noise),
        *(WordTrial(listener, material.test_words, level_db_spl, noise) for level_db_spl in levels_db_spl),
    ]


def measure_curve(
    scorer: Scorer,
    listener: SpeechListener,
    material: Material,
    prt_db_spl: float,
    levels_db_spl: Sequence[float],
    noise: Noise | None = None,
) -> SpeechCurve:
    trials, most = curve_trials(listener, material, prt_db_spl, levels_db_spl, noise), listener.most_percent
    scorer.prepare(trials)
    at_prt, silence, *by_level = map(scorer.scores, trials)
    nprt = float(np.median(at_prt))
    silence_percent, silence_error = percent_correct(silence, at_prt, np.random.default_rng(scorer.seed))
    results = [percent_correct(scores, at_prt, np.random.default_rng(scorer.seed)) for scores in by_level]
    percents = [min(percent, most) for percent, _ in results]
    columns = {position: [i] for i, position in enumerate(POSITIONS)} | {"all": [0, 1, 2]}
    return SpeechCurve(
        levels_db_spl=[float(level_db_spl) for level_db_spl in levels_db_spl],
        percent_correct=percents,
        standard_error=[error for _, error in results],
        silence_percent=silence_percent,
        silence_standard_error=silence_error,
        gain_db=listener.aid.usual_db,
        prt_db_spl=prt_db_spl,
        nprt=round(nprt, 5),
        edge_hz=listener.region.edge_hz,
        upper_edge_hz=listener.region.upper_edge_hz,
        fit=fit_logistic(levels_db_spl, percents, silence_percent),
        by_position={
            name: _breakdown([s[:, i] for s in by_level], nprt, most) for name, i in columns.items()
        },
        notes=[BY_CONSTRUCTION, *most_notes(most), *silence_notes(silence_percent), *listener.notes],
        provenance=material.provenance(scorer),
        most_percent=most,
        noise_db_spl=noise.level_db_spl if noise else None,
    )


def percent_correct(scores: Floats, at_prt: Floats, rng: np.random.Generator) -> tuple[float, float]:
    """The percentage above the NPRT, and its standard error.

    The error is a bootstrap over the words of both sets. So it includes the NPRT's own uncertainty, and
    allows for the three phonemes of a word rising and falling together.
    """
    nprts = np.median(at_prt[rng.integers(len(at_prt), size=(_RESAMPLES, len(at_prt)))], axis=(1, 2))
    resampled = scores[rng.integers(len(scores), size=(_RESAMPLES, len(scores)))]
    error = (resampled > nprts[:, None, None]).mean(axis=(1, 2)).std(ddof=1)
    return _percent_above(scores, float(np.median(at_prt))), round(100 * float(error), 1)


def most_notes(most_percent: float) -> list[str]:
    """Any few loud channels beat a threshold that was set on faint speech, so the method needs a ceiling."""
    if most_percent == 100:
        return []
    return [
        f"No score is put above {most_percent:.0f}%, the most that people get from the living band alone."
    ]


def silence_notes(silence_percent: float) -> list[str]:
    if silence_percent <= MOST_SILENCE_PERCENT:
        return []
    return [
        f"Pure silence scores {silence_percent:.0f}%, so low scores mean little. "
        "That happens with the paper's scoring, and when the model ear hears little or nothing at the PRT."
    ]


def fit_logistic(
    levels_db_spl: Sequence[float], percents: Sequence[float], floor_percent: float
) -> Logistic | None:
    """Least squares. There is no fit to fewer than three levels, or to scores that barely rise."""
    levels, scores = np.array(levels_db_spl, dtype=float), np.array(percents)
    rise = scores.max() - max(floor_percent, scores[levels.argmin()])
    if len(set(levels_db_spl)) < 3 or rise < _LEAST_RISE_PERCENT:
        return None
    halfway_db_spl = levels[np.argmin(abs(scores - (floor_percent + scores.max()) / 2))]
    best = least_squares(
        lambda x: Logistic(floor_percent, *x).percent(levels) - scores,
        [scores.max(), halfway_db_spl, 5.0],
        bounds=([floor_percent, levels.min() - 60, 0.5], [100.0, levels.max() + 60, 50.0]),
    )
    return Logistic(floor_percent, *(round(float(x), 2) for x in best.x))


def _percent_above(scores: Floats, nprt: float) -> float:
    return round(100 * float((scores > nprt).mean()), 1)


def _breakdown(by_level: list[Floats], nprt: float, most_percent: float) -> Breakdown:
    return Breakdown(
        [min(_percent_above(scores, nprt), most_percent) for scores in by_level],
        [np.percentile(scores, [0, 25, 50, 75, 100]).round(4).tolist() for scores in by_level],
    )
