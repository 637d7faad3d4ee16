"""The spread of the psychometric function, as the paper estimates it for its figure 5."""

import numpy as np
from scipy.special import log_ndtr

from dsp.scales import Floats

_SPREADS_DB = np.geomspace(0.5, 60, 120)
_OUTLIER_SPREADS = 3.0


def estimate_spread_db(above_curve_db: Floats, heard: np.ndarray) -> float:
    """Fit a Gaussian CDF to the answers against masker level re the fitted tuning curve.

    A Gaussian process with a linear kernel is a probit regression through the origin, fitted here by
    maximum likelihood. Answers over three spreads on the wrong side are dropped, and the fit repeated.
    """
    agreement_db = np.where(heard, -above_curve_db, above_curve_db)
    while True:
        spread_db = float(_SPREADS_DB[log_ndtr(agreement_db / _SPREADS_DB[:, None]).sum(axis=1).argmax()])
        kept = agreement_db >= -_OUTLIER_SPREADS * spread_db
        if kept.all() or not kept.any():
            return spread_db
        agreement_db = agreement_db[kept]
