"""Work on one ear's belief that need not be done twice. Nothing here changes a result."""

import hashlib
import io
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np

import edgetone
from edgetone.inference.attention import Attention
from edgetone.inference.belief import ChartFit, EarBelief
from edgetone.inference.chart import Charted, Readings
from edgetone.inference.fit import Fits
from edgetone.model.ear import EarModel
from edgetone.model.sounds import Sounds
from edgetone.priors import Priors
from edgetone.records.findings import Acquaintance


class BeliefCache:
    """It holds the fit to the audiogram, which can be made a little at a time before the ear's turn.

    It may also be offered a `snapshot` of a belief, which spares a resumed exam the work on every answer. One
    that is damaged, or is of other answers or another version, is passed over.
    """

    def __init__(self, priors: Priors) -> None:
        self.snapshot = b""
        self._priors = priors
        self._fit: ChartFit | None = None

    def chart_fit(self, charted: Charted) -> ChartFit:
        if not self._fit or self._fit.charted != charted:
            self._fit = ChartFit(self._priors, charted)
        return self._fit

    def snapshot_of(self, belief: EarBelief, charted: Charted, listener: Acquaintance) -> bytes:
        key = self._key(charted, listener, belief.sounds, belief.attention)
        file, answers = io.BytesIO(), len(belief.attention.heard)
        np.savez(file, key, answers, belief.tempers, belief.log_prior, belief.waited, *belief.fits)
        return file.getvalue()

    def restored(
        self, charted: Charted, listener: Acquaintance, sounds: Sounds, attention: Attention
    ) -> EarBelief | None:
        """The belief after some of these answers, if the snapshot is of that."""
        snapshot, self.snapshot = self.snapshot, b""
        damaged = BadZipFile, EOFError, KeyError, OSError, ValueError
        with suppress(*damaged), np.load(io.BytesIO(snapshot)) as arrays:
            key, answers, tempers, log_prior, waited, *fits = arrays.values()
            sounds = sounds.at(slice(answers))
            then = Attention(attention.proof_bits, attention.chances[:answers], attention.heard[:answers])
            if key == self._key(charted, listener, sounds, then):
                model, readings = EarModel(self._priors), Readings(charted)
                return EarBelief(model, readings, sounds, then, Fits(*fits), tempers, log_prior, waited)
        return None

    def _key(self, charted: Charted, listener: Acquaintance, sounds: Sounds, attention: Attention) -> str:
        told = repr((edgetone.__version__, self._priors, charted, listener, attention)).encode()
        return hashlib.sha256(told + np.array(sounds).tobytes()).hexdigest()
