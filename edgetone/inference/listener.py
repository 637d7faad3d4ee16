"""How a listener may answer in the search for dead regions.

Every hypothesis about the ear comes once for each `Temper` of listener, and is fitted for that one. So "dead
and confused" competes with "alive and steady", and neither is judged by a fit that was made for the other.
Within a temper the kinds of listener are weighed, for each hypothesis, by how well they predict its answers.
"""

from typing import NamedTuple

import numpy as np

from dsp.scales import Floats, to_cam
from edgetone.inference.attention import Spells
from edgetone.inference.ep import Margins, Tilted
from edgetone.model import listener
from edgetone.model.regions import LOGISTIC
from edgetone.model.sounds import SILENT_DB, Sounds
from edgetone.records.findings import Acquaintance

STEADY, VAGUE, CONFUSED = TEMPERS = range(3)
_NO, _ANY, _NARROW, _WIDE, _LOW, _HIGH, _LOUD = range(7)
"""Which noises can pass for the tone."""
_LOW_NOISE_CAM, _LOUD_NOISE_DB_HL = float(to_cam(1500)), 65.0


class _Kind(NamedTuple):
    """One of `model.listener`'s kinds `in_quiet`, with what a noise does to them, and their share of a
    temper.

    In a noise their spread is at least `spread_db`. The noises that `lure` them draw a yes at that `rate`.
    """

    in_quiet: int
    share: float
    spread_db: float = 0.0
    lure: int = _NO
    rate: float = 0.0


# Three of the paper's 14 ears had a spread of 10 dB in noise. The paper warns that a tone in a dead region
# can sound like noise, and gives no rate. The rest is chosen to span the ways in which that may happen.
_KINDS = [
    [_Kind(0, 0.18), _Kind(1, 0.40), _Kind(2, 0.19), _Kind(4, 0.10), _Kind(5, 0.08), _Kind(6, 0.05)],
    [
        _Kind(3, 0.25), _Kind(7, 0.1), _Kind(1, 0.2, 10), _Kind(2, 0.1, 12), _Kind(1, 0.15, 24),
        _Kind(3, 0.15, 24), _Kind(5, 0.05, 24),
    ],
    [
        _Kind(1, 0.2, 0, _ANY, 0.2), _Kind(1, 0.2, 0, _ANY, 0.5), _Kind(1, 0.04, 0, _ANY, 0.8),
        _Kind(2, 0.12, 8, _ANY, 0.4), _Kind(5, 0.04, 0, _ANY, 0.4),
        *(_Kind(1, 0.08, 0, noises, 0.5) for noises in (_NARROW, _WIDE, _LOW, _HIGH, _LOUD)),
    ],
]  # fmt: skip
_PADDED = [[*kinds, *[_Kind(0, 0.0)] * (max(map(len, _KINDS)) - len(kinds))] for kinds in _KINDS]
_TABLE = _Kind(*np.array(_PADDED, np.float32).transpose(2, 0, 1))
"""Each field by temper and kind."""
_IN_QUIET, _LURE = np.asarray(_TABLE.in_quiet, int), np.asarray(_TABLE.lure, int)
_SPREAD_DB, _FALSE_ALARMS, _LAPSES = (
    figure[_IN_QUIET].astype(np.float32)
    for figure in (listener.SPREAD_DB, listener.FALSE_ALARMS, listener.LAPSES)
)
SPREAD_IN_NOISE_DB: Floats = np.maximum(_SPREAD_DB, _TABLE.spread_db)


def log_prior_of_kinds(before: Acquaintance) -> Floats:
    """By temper and kind, in the light of what earlier stages have shown."""
    likelier = listener.kinds_in_a_new_stage(before) / listener.kinds_in_a_new_stage(Acquaintance())
    return np.asarray(np.log(_TABLE.share * likelier[_IN_QUIET] + 1e-30))


def kinds_in_quiet(chance: Floats) -> Floats:
    """From the chance of each temper and kind, that of each of `model.listener`'s kinds."""
    return np.bincount(_IN_QUIET.ravel(), chance.ravel(), len(listener.KIND_PRIOR)).astype(float)


class Responses:
    """The chance of a yes to some sounds, from listeners of these `tempers`, at moments of these `spells`.

    Arrays run by kind, hypothesis and sound. The psychometric function is the logistic that is nearest to the
    paper's Gaussian, whose tails would let one odd answer count for too much.
    """

    def __init__(self, tempers: np.ndarray, sounds: Sounds, spells: Spells | None = None) -> None:
        in_noise, narrow = sounds.noise_db > SILENT_DB, sounds.narrow > 0
        low = sounds.low_cam + sounds.high_cam < 2 * _LOW_NOISE_CAM
        lures = in_noise & np.array(
            [~in_noise, in_noise, narrow, ~narrow, low, ~low, sounds.noise_db > _LOUD_NOISE_DB_HL]
        )
        least, most = _FALSE_ALARMS[..., None], 1 - _LAPSES[..., None]
        least = least + (most - least) * np.asarray(_TABLE.rate)[..., None] * lures[_LURE]
        least = least + (most - least) * sounds.crosses  # the other ear may hear the tone
        reach = most - least
        if spells:
            least, reach = least * (1 - spells.away) + spells.yes, reach * (1 - spells.away)
        variance = np.where(in_noise, SPREAD_IN_NOISE_DB[..., None], _SPREAD_DB[..., None]) ** 2
        self._least, self._reach, self._variance = (
            part.astype(np.float32).transpose(1, 0, 2)[:, tempers] for part in (least, reach, variance)
        )

    def yes(self, margin: Margins) -> tuple[Floats, Floats, Floats]:
        """By kind: the chance of a yes to a margin that is itself uncertain, and its derivatives by the
        mean."""
        gain = np.float32(LOGISTIC / 2) / np.sqrt(np.float32(margin.variance) + self._variance)
        swing = np.tanh(gain * np.float32(margin.mean))
        first = self._reach * gain * (1 - swing * swing) / 2
        return self._least + self._reach * (1 + swing) / 2, first, -2 * gain * swing * first

    def log_likelihood(self, margin: Margins, heard: np.ndarray) -> Floats:
        """By hypothesis and kind."""
        gain = np.float32(LOGISTIC / 2) / np.sqrt(np.float32(margin.variance) + self._variance)
        yes = self._least + self._reach * (1 + np.tanh(gain * np.float32(margin.mean))) / 2
        return np.asarray(np.log(np.where(heard, yes, 1 - yes)).sum(axis=2).T)

    def mixed(self, margin: Margins, kinds: Floats) -> list[Floats]:
        """`yes`, for listeners who are of each kind with these chances."""
        return [np.einsum("khs,hk->hs", part, np.float32(kinds)) for part in self.yes(margin)]

    def tilted(self, cavity: Margins, kinds: Floats, heard: np.ndarray) -> Tilted:
        return Tilted.of_answers(heard, *self.mixed(cavity, kinds))
