"""Spike trains: a Poisson process with a dead time, drawn for many fibres at once.

Time is rescaled to expected spikes, where the wait for the next one is exponential. Two tables over that
axis give a spike's bin and the point at which its fibre recovers, so a spike costs two look-ups.
"""

import numpy as np
from numpy.typing import NDArray

from edgetone_lab.spif.nerve import DEAD_TIME_S, Floats

BIN_S = 100e-6

_STEPS_PER_SPIKE = 256
_BATCH = 16


def spike_counts(rate: Floats, fibres: int, presentations: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The fibres' spikes by presentation and bin, for one fibre's mean spikes/s in each bin."""
    bins = len(rate)
    ready_rate = rate / (1 - DEAD_TIME_S * rate)
    edges = np.arange(bins + 1)
    step_at_edge = np.concatenate([[0.0], np.cumsum(ready_rate)]) * (BIN_S * _STEPS_PER_SPIKE)
    end = round(step_at_edge[-1])
    times = np.interp(np.arange(end) + 0.5, step_at_edge, edges)
    # The last entry of each table stands for a fibre whose next spike falls after the sound.
    bin_at = np.append(times.astype(np.intp), bins)
    recovered_at = np.append(np.interp(times + DEAD_TIME_S / BIN_S, edges, step_at_edge).round(), end)
    recovered_at = recovered_at.astype(np.intp)

    ready = np.zeros(presentations * fibres, np.intp)
    batches: list[NDArray[np.intp]] = []
    while not batches or ready.min() < end:
        steps = (rng.standard_exponential((_BATCH, len(ready))) * _STEPS_PER_SPIKE).astype(np.intp)
        for row in steps:
            row += ready
            ready = recovered_at.take(row, mode="clip")
        batches.append(steps)
    cells = bin_at.take(np.concatenate(batches), mode="clip")
    cells += np.repeat(np.arange(presentations) * (bins + 1), fibres)
    return np.bincount(cells.ravel(), minlength=presentations * (bins + 1)).reshape(presentations, -1)[
        :, :bins
    ]
