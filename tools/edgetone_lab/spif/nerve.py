"""The one adapter to `pyzbc2014`, the auditory-nerve model of Zilany, Bruce & Carney (2014).

The package is AGPL-3.0, and nothing else in Edgetone imports it. Its C code keeps static state, so two
threads corrupt each other's results: run it in processes.
"""

from importlib.metadata import version
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edgetone_lab.spif.errors import require

Floats = NDArray[np.float64]
FibreClass = Literal["lsr", "msr", "hsr"]
"""Low, medium and high spontaneous rate."""

RATE_HZ = 100_000
"""The only usable rate: the synapse takes every tenth sample, whatever it is told."""

DEAD_TIME_S = 0.75e-3
REFERENCE_PA = 20e-6


def model_version() -> str:
    require("pyzbc2014")
    return version("pyzbc2014")


def hair_cell(pressure_pa: Floats, cf_hz: float, cohc: float = 1.0, cihc: float = 1.0) -> Floats:
    """The inner hair cell's potential for a pressure at the eardrum, with human (Shera) tuning."""
    potential: Floats = require("pyzbc2014").sim_ihc_zbc2014(
        _packed(pressure_pa), cf=cf_hz, fs=RATE_HZ, cohc=cohc, cihc=cihc, species="human"
    )
    return potential


def firing_rate(potential: Floats, cf_hz: float, fibre: FibreClass, noise_seed: int | None = None) -> Floats:
    """A fibre's mean rate in spikes/s, after its dead time.

    With a seed, the synapse gets the slow fractional noise that makes one fibre differ from the next.
    """
    if noise_seed is not None:
        np.random.seed(noise_seed)  # noqa: NPY002 - the package draws from the global generator
    rate: Floats = require("pyzbc2014").sim_anrate_zbc2014(
        _packed(potential),
        cf=cf_hz,
        fs=RATE_HZ,
        fibertype=fibre,
        powerlaw="approx",
        noisetype="none" if noise_seed is None else "fresh",
    )
    return rate


def _packed(samples: Floats) -> Floats:
    """The C code ignores strides, and would silently read the wrong samples of a view."""
    return np.ascontiguousarray(samples, dtype=np.float64)
