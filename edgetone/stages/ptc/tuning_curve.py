"""From the button presses of a Fast PTC to a tuning curve, its faults and its tip.

The three estimates of the tip are those of Schlittenlacher, Turner & Moore (2018), "Results". Two things
are added. Reversals inside a lapse of attention are left out. The reference estimate's spline smooths,
since one that passes through every point finds the lowest jag of a flat curve and not its tip.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation, median_filter

from dsp.ear import tone_db_spl
from dsp.scales import Floats
from dsp.stimuli import PERIOD_S, Band, Tone
from edgetone.decision.findings import note
from edgetone.records.findings import EarFinding
from edgetone.records.result import Curve
from edgetone.sounds.tracking import Tracker

TrackFlaw = Literal["unheard", "unmasked", "erratic", "no_minimum"]

# All tuned on a simulated hand with a reaction time and lapses.
_FEWEST_REVERSALS = 10
_DIP_UNDER_CEILING_DB = 4.0
_CLIMB_S = 30.0
_BASELINE_S = 50.0
_LAPSE_DB = 7.0
_ERRATIC_DB = 20.0
_ERRATIC_SHARE = 0.2
_SMOOTHING_OCTAVES = 0.05
_GRID_OCTAVES = 0.002
_END_OCTAVES = 0.04
_CLEAR_RISE_DB = 1.5
_CANNOT_MASK_DB = 22.0
"""No ear loses a tone in a band on its own frequency that is this much weaker."""

# Tuned likewise.
_AGREEMENT_DB = 5.0
_AGREEMENT_OCTAVES = 0.5


@dataclass(frozen=True)
class Reversals:
    """One sweep's reversals by rising frequency, as log2 of Hz and dB SPL. `steady` is false in a lapse."""

    octave: Floats
    level_db_spl: Floats
    steady: np.ndarray
    flaw: TrackFlaw | None

    @property
    def usable(self) -> bool:
        """A curve with no minimum of its own may still have one in the mean with the other direction."""
        return self.flaw in (None, "no_minimum")

    @property
    def curve(self) -> Curve:
        return Curve.of(2**self.octave, self.level_db_spl, 1)

    @property
    def moving_average(self) -> tuple[Floats, Floats]:
        window = np.full(4, 0.25)
        return (
            np.convolve(self.octave[self.steady], window, "valid"),
            np.convolve(self.level_db_spl[self.steady], window, "valid"),
        )

    @property
    def grid(self) -> Floats:
        octave, _ = self.moving_average
        return np.arange(octave[0], octave[-1], _GRID_OCTAVES)

    def smoothed_db_spl(self, grid: Floats) -> Floats:
        from scipy.interpolate import make_smoothing_spline  # 24 MB, which only a Fast PTC needs

        octave, level_db_spl = self.moving_average
        # With each point weighted by the stretch that it covers, the spline's bandwidth is lam ** (1/4).
        spline = make_smoothing_spline(octave, level_db_spl, np.gradient(octave), lam=_SMOOTHING_OCTAVES**4)
        return np.asarray(spline(grid))

    @property
    def lowest_octave(self) -> float:
        return float(self.grid[self.smoothed_db_spl(self.grid).argmin()])


@dataclass(frozen=True)
class Tips:
    """`doubt` says why there is no clear tip."""

    reference_hz: int | None = None
    moving_average_hz: int | None = None
    quadratic_hz: int | None = None
    doubt: EarFinding | None = None


def read_track(tracker: Tracker) -> Reversals:
    glide = _after_the_climb(tracker.glide)
    octave = np.log2([band.centre_hz for band, _ in glide])
    level_db_spl = np.array([band.level_db_spl for band, _ in glide])
    turns = np.flatnonzero(np.diff([int(held) for _, held in glide])) + 1
    turns = turns[np.argsort(octave[turns])]
    off_db = level_db_spl - median_filter(level_db_spl, round(_BASELINE_S / PERIOD_S), mode="reflect")
    lapsed = _lapses(off_db) if len(turns) else np.zeros(len(glide), bool)
    track = Reversals(octave[turns], level_db_spl[turns], ~lapsed[turns], None)

    flaw: TrackFlaw | None = None
    too_few = track.steady.sum() < _FEWEST_REVERSALS
    if tracker.ending == "floor":
        flaw = "unheard"
    elif tracker.ending == "ceiling" and (
        too_few or track.moving_average[1].min() > tracker.sweep.max_db_spl - _DIP_UNDER_CEILING_DB
    ):
        flaw = "unmasked"
    elif too_few or lapsed.mean() > _ERRATIC_SHARE or np.abs(off_db[turns]).max() > _ERRATIC_DB:
        flaw = "erratic"
    elif not track.grid[0] + _END_OCTAVES < track.lowest_octave < track.grid[-1] - _END_OCTAVES:
        flaw = "no_minimum"
    return Reversals(track.octave, track.level_db_spl, track.steady, flaw)


def find_tips(up: Reversals, down: Reversals, signal: Tone) -> Tips:
    grid = np.arange(max(up.grid[0], down.grid[0]), min(up.grid[-1], down.grid[-1]), _GRID_OCTAVES)
    if len(grid) * _GRID_OCTAVES < 3 * _END_OCTAVES:
        return Tips(doubt=note("ptc_little_shared"))
    up_db, down_db = up.smoothed_db_spl(grid), down.smoothed_db_spl(grid)
    mean_db = (up_db + down_db) / 2
    tip = int(mean_db.argmin())
    apart_octaves = abs(grid[up_db.argmin()] - grid[down_db.argmin()])
    if np.sqrt(np.mean((up_db - down_db) ** 2)) > _AGREEMENT_DB or apart_octaves > _AGREEMENT_OCTAVES:
        return Tips(doubt=note("ptc_disagree"))
    if (
        np.interp(np.log2(signal.freq_hz), grid, mean_db, right=np.inf)
        < tone_db_spl(signal) - _CANNOT_MASK_DB
    ):
        return Tips(doubt=note("ptc_let_go"))
    # A rise that is no larger than the sweeps' difference in shape could be chance.
    clear_db = max(_CLEAR_RISE_DB, float(np.std(up_db - down_db)))
    flat_below, flat_above = (
        side.max() - mean_db[tip] < clear_db for side in (mean_db[: tip + 1], mean_db[tip:])
    )
    if flat_below or flat_above:
        where = "on either side of" if flat_below and flat_above else "below" if flat_below else "above"
        return Tips(doubt=note("ptc_flat", side=where, freq_hz=2 ** grid[tip]))
    return Tips(
        round(2 ** grid[tip]),
        _mean_hz(_moving_average_tip(up), _moving_average_tip(down)),
        _mean_hz(_quadratic_tip(up), _quadratic_tip(down)),
    )


def _after_the_climb(glide: list[tuple[Band, bool]]) -> list[tuple[Band, bool]]:
    """A slip of the hand can set the masker gliding while its level is still on the way up."""
    first_db_spl = np.array([band.level_db_spl for band, _ in glide[: round(_CLIMB_S / PERIOD_S)]])
    return glide[int(np.argmax(first_db_spl >= np.median(first_db_spl))) :] if glide else []


def _lapses(off_db: Floats) -> np.ndarray:
    """Pulses of an excursion far beyond the listener's usual swing, from its start to its return."""
    swing_db = float(np.median(np.abs(off_db)))
    far = np.abs(off_db) > max(_LAPSE_DB, 5 * swing_db)
    return np.asarray(binary_dilation(binary_propagation(far, mask=np.abs(off_db) > swing_db), iterations=2))


def _moving_average_tip(track: Reversals) -> float:
    octave, level_db_spl = track.moving_average
    return float(octave[level_db_spl.argmin()])


def _quadratic_tip(track: Reversals) -> float | None:
    octave = track.octave[track.steady]
    bend, slope, _ = np.polyfit(octave, track.level_db_spl[track.steady], 2)
    return float(-slope / (2 * bend)) if bend > 0 and octave[0] <= -slope / (2 * bend) <= octave[-1] else None


def _mean_hz(up_octave: float | None, down_octave: float | None) -> int | None:
    return None if up_octave is None or down_octave is None else round((2**up_octave + 2**down_octave) / 2)
