"""One neurogram by three routes, timed in one run, with the agreement between the fast and the plain one."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import TypeVar

import numpy as np
from msgspec import Struct

from dsp.scales import Floats
from edgetone_lab.spif import nerve, require
from edgetone_lab.spif.aid import UNAIDED
from edgetone_lab.spif.cochlea import CFS_HZ, Channel
from edgetone_lab.spif.nerve import FibreClass
from edgetone_lab.spif.neurogram import (
    BIN_S,
    FIBRES,
    binned_rate,
    fibre_rates,
    smooth,
    spike_counts,
    spiking_neurograms,
)
from edgetone_lab.spif.scoring import REFERENCE_DB_SPL, nsim
from edgetone_lab.spif.simulator import PRESENTATIONS
from edgetone_lab.spif.speech import Word
from edgetone_lab.spif.stimulus import at_eardrum

_SPONTANEOUS_RATES: dict[FibreClass, float] = {"lsr": 0.1, "msr": 4.0, "hsr": 100.0}  # as in pyzbc2014
_EVERY_FIBRE = [fibre for fibre, count in FIBRES.items() for _ in range(count)]

_T = TypeVar("_T")


class TimedRoute(Struct, frozen=True):
    """`correlation` and `nsim` are against the plain route with another seed. `cost` is in fast routes."""

    name: str
    cpu_s: float
    wall_s: float
    cost: float
    correlation: float
    nsim: float


class Benchmark(Struct, frozen=True):
    word: str
    duration_s: float
    seed: int
    routes: list[TimedRoute]
    versions: dict[str, str]


def fast(
    pressure_pa: Floats, cfs_hz: Sequence[float], rng: np.random.Generator, presentations: int = 1
) -> Floats:
    rates = fibre_rates(pressure_pa, tuple(map(Channel, cfs_hz)))
    first: Floats = spiking_neurograms(rates, presentations, rng)[0]
    return first


def plain(pressure_pa: Floats, cfs_hz: Sequence[float], rng: np.random.Generator) -> Floats:
    """Every fibre has a synapse run, and noise, of its own."""
    counts = []
    for cf_hz in cfs_hz:
        potential = nerve.hair_cell(pressure_pa, cf_hz)
        rates = (binned_rate(potential, cf_hz, fibre, int(rng.integers(2**32))) for fibre in _EVERY_FIBRE)
        counts.append(np.mean([spike_counts(rate, 1, 1, rng)[0] for rate in rates], axis=0))
    return smooth(np.array(counts) / BIN_S)


def bruce(pressure_pa: Floats, cfs_hz: Sequence[float], rng: np.random.Generator) -> Floats:
    """`brucezilany`, a fibre at a time: its own `Neurogram` gives all the fibres of a CF one seed."""
    model = require("brucezilany", "bench")
    step_s = 1 / nerve.RATE_HZ
    # Rounding makes it refuse some durations that are exactly the sound's.
    stimulus = model.stimulus.Stimulus(pressure_pa, nerve.RATE_HZ, (len(pressure_pa) + 1) * step_s)
    samples_per_bin = round(BIN_S * nerve.RATE_HZ)
    bins = len(pressure_pa) // samples_per_bin
    counts = np.zeros((len(cfs_hz), bins))
    for row, cf_hz in zip(counts, cfs_hz, strict=True):
        potential = model.inner_hair_cell(stimulus, cf_hz)
        for fibre, count in FIBRES.items():
            spontaneous = _SPONTANEOUS_RATES[fibre]
            drive = model.map_to_synapse(potential, spontaneous, cf_hz, step_s)
            for seed in rng.integers(2**31, size=count):
                output = model.synapse(
                    drive,
                    cf_hz,
                    1,
                    stimulus.n_simulation_timesteps,
                    spontaneous_firing_rate=spontaneous,
                    calculate_stats=False,
                    rng=model.RandomGenerator(int(seed)),
                )
                row += np.reshape(output.psth[: bins * samples_per_bin], (bins, -1)).sum(axis=1)
    return smooth(counts / (BIN_S * len(_EVERY_FIBRE)))


def benchmark(word: Word, seed: int) -> Benchmark:
    require("brucezilany", "bench")
    pressure_pa = at_eardrum(word, REFERENCE_DB_SPL, UNAIDED)
    rng = np.random.default_rng(seed)
    standard = plain(pressure_pa, CFS_HZ, rng)
    routes: dict[str, Callable[[Floats, Sequence[float], np.random.Generator], Floats]] = {
        "fast": fast,
        f"fast, {PRESENTATIONS['test']} presentations": partial(fast, presentations=PRESENTATIONS["test"]),
        "plain, 50 synapse runs a CF": plain,
        "brucezilany": bruce,
    }
    runs = {name: _timed(partial(route, pressure_pa, CFS_HZ, rng)) for name, route in routes.items()}
    return Benchmark(
        word.name,
        round(len(pressure_pa) / nerve.RATE_HZ, 3),
        seed,
        [
            TimedRoute(
                name,
                round(cpu_s, 2),
                round(wall_s, 2),
                round(cpu_s / runs["fast"][1], 1),
                round(float(np.corrcoef(standard.ravel(), neurogram.ravel())[0, 1]), 3),
                round(float(nsim(standard.astype(np.float32), neurogram.astype(np.float32), "printed")), 3),
            )
            for name, (neurogram, cpu_s, wall_s) in runs.items()
        ],
        {name: version(name) for name in ("pyzbc2014", "brucezilany", "numpy")},
    )


def _timed(route: Callable[[], _T]) -> tuple[_T, float, float]:
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    result = route()
    return result, time.process_time() - cpu_s, time.perf_counter() - wall_s
