"""Did the earphone slip early in the audiogram?

Then most answers agree on a curve that is too high, and the yeses from before the slip pass for false
alarms. They give themselves away by all coming first. This weighs that story against a steady ear.
"""

import numpy as np

from dsp.scales import Floats
from firmware_app.procedures.thresholds.belief import KIND_PRIOR, yes_chance

SLIPPED_RATIO = 30.0

_LOSSES_DB = np.array([0.0, 15, 22, 30, 40, 50, 60])


def slip_ratio(above_curve_db: Floats, heard: np.ndarray) -> float:
    """How much likelier the answers are if the tones were louder in the ear up to some moment.

    `above_curve_db` is each tone's level over the final curve, and minus infinity in a catch trial.
    """
    yes = yes_chance(above_curve_db[:, None] + _LOSSES_DB)
    chance = np.where(heard[:, None, None], yes, 1 - yes)
    kinds = KIND_PRIOR * chance[:, 0].prod(axis=0)
    by_moment_and_loss = (chance[:, 1:] / chance[:, :1]).cumprod(axis=0) @ kinds
    return float(by_moment_and_loss.mean() / kinds.sum())
