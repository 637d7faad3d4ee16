"""Do the answers follow the sound? A sequential test against a listener who answers at random.

Before each answer the model states its chance of a yes. Where it commits itself, as on a catch trial or
an easy tone, it is scored against chance, in bits. Whatever the trials, a random listener ever reaches
b bits with a probability of at most 2^-b (Ville's inequality). A listener who errs now and then is not
failed for it, and only needs more trials.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from dsp.scales import Floats

PROOF_BITS = 9.0
DISPROOF_BITS = -8.0
DOUBT_BITS = 2.5
LOST_BITS = 11.0

_COMMITTED = 0.2
_BIASED_COIN_BITS = 3.0
"""A coin that favours one answer is the less likely listener, and is refuted with this much less."""


class Attention:
    """`slipped_bits` is the fall from the best score so far. It shows that a listener has given up."""

    def __init__(self) -> None:
        self._log_chance = 0.0
        self._answers = 0
        self._yeses = 0
        self.slipped_bits = 0.0
        self.proven = False

    def tell(self, chance_of_yes: float, heard: bool) -> None:
        if abs(chance_of_yes - 0.5) < _COMMITTED:
            return
        log_chance = math.log2(chance_of_yes if heard else 1 - chance_of_yes)
        self._log_chance += log_chance
        self._answers += 1
        self._yeses += heard
        self.slipped_bits = max(0.0, self.slipped_bits - log_chance - 1)
        self.proven |= self.bits >= PROOF_BITS

    @property
    def bits(self) -> float:
        best_coin = self._answers * float(_entropy_bits(self._yeses / max(1, self._answers)))
        return self._log_chance + min(self._answers, best_coin + _BIASED_COIN_BITS)

    @property
    def wanted_bits(self) -> float:
        """What is still needed, to prove that the patient listens or to make up for a slip."""
        return max(0.0, 0.0 if self.proven else PROOF_BITS - self.bits, self.slipped_bits - DOUBT_BITS)

    def promise_bits(self, chance_of_yes: ArrayLike) -> Floats:
        """What a trial is expected to add, against a coin that leans as the answers so far do."""
        chance = np.asarray(chance_of_yes)
        lean = (self._yeses + 4) / (self._answers + 8)
        coin = -chance * math.log2(lean) - (1 - chance) * math.log2(1 - lean)
        return np.where(np.abs(chance - 0.5) < _COMMITTED, 0.0, coin - _entropy_bits(chance))


def _entropy_bits(chance: ArrayLike) -> Floats:
    return np.asarray((entr(chance) + entr(1 - np.asarray(chance))) / math.log(2))
