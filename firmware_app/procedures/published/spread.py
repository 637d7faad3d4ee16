"""The spread of the psychometric function, as the paper estimates it for its figure 5."""

import numpy as np

from dsp.scales import Floats
from firmware_app.procedures.published.model import SPREAD_DB, hit_probability

_SPREADS_DB = np.geomspace(0.5, 60, 50)
_MIDPOINTS_DB = np.arange(-8.0, 8.1)
_OUTLIER_SPREADS = 3.0


def estimate_spread_db(above_curve_db: Floats, heard: np.ndarray) -> float:
    """Fit a Gaussian CDF to the answers against masker level re the fitted tuning curve.

    A Gaussian process with a linear kernel and a constant mean is a probit regression, fitted here by
    maximum likelihood with the lapses of equation 1. Answers over three spreads on the wrong side are
    dropped, and the fit is repeated.
    """
    agreement_db = np.where(heard, 1, -1) * (_MIDPOINTS_DB[:, None] - above_curve_db)
    log_likelihood = np.log(hit_probability(agreement_db * (SPREAD_DB / _SPREADS_DB[:, None, None])))
    kept = np.full(len(heard), True)
    while True:
        spread, midpoint = divmod(int((log_likelihood @ kept).argmax()), len(_MIDPOINTS_DB))
        outliers = kept & (agreement_db[midpoint] < -_OUTLIER_SPREADS * _SPREADS_DB[spread])
        if not outliers.any():
            return float(_SPREADS_DB[spread])
        kept &= ~outliers
