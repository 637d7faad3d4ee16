"""The Neurogram Similarity Index Measure: equation 1 of Hines & Harte, over 3 x 3 windows.

The paper defines neither the window's shape nor the intensity range L. The window here is ViSQOL's
Gaussian, and L is the range of the reference.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]
Constants = Literal["printed", "negligible"]

WINDOW = 3

_SIGMA = 0.5
_SIDE = float(np.exp(-0.5 / _SIGMA**2) / (1 + 2 * np.exp(-0.5 / _SIGMA**2)))


def nsim(reference: Image, degraded: Image, constants: Constants) -> Image:
    """One value for each image of `degraded`. The last two axes are channel and frame, in spikes/s.

    As printed, C1 = 0.01 L and C2 = (0.03 L)^2. The negligible constants are those of L = 1 spike/s.
    """
    span = max(1.0, float(np.ptp(reference))) if constants == "printed" else 1.0
    c1, c2 = 0.01 * span, (0.03 * span) ** 2
    # Single precision would lose a small variance beside the square of a large mean.
    r, d = reference.astype(np.float64), degraded.astype(np.float64)
    mean_r, mean_d = _local_mean(r), _local_mean(d)
    variance_r = np.maximum(_local_mean(r * r) - mean_r**2, 0)
    variance_d = np.maximum(_local_mean(d * d) - mean_d**2, 0)
    covariance = _local_mean(r * d) - mean_r * mean_d
    intensity = (2 * mean_r * mean_d + c1) / (mean_r**2 + mean_d**2 + c1)
    structure = (covariance + c2) / (np.sqrt(variance_r * variance_d) + c2)
    return np.asarray((intensity * structure).mean(axis=(-2, -1)), dtype=np.float32)


def _local_mean(image: NDArray[np.float64]) -> NDArray[np.float64]:
    """Only windows that lie wholly inside the image count, so a phoneme borrows nothing from the next."""
    rows = _SIDE * (image[..., :-2, :] + image[..., 2:, :]) + (1 - 2 * _SIDE) * image[..., 1:-1, :]
    return _SIDE * (rows[..., :-2] + rows[..., 2:]) + (1 - 2 * _SIDE) * rows[..., 1:-1]
