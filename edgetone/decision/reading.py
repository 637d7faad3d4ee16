"""What a posterior says of the ear: its regions, what is alive, dead or unknown, and the outcome.

Each claim is made where the `Policy`'s costs make it cheaper than "unknown". Two rules stand beside the
costs, because a posterior is only as good as its model. Nothing is dead unless a tone was played in noise.
Nothing is alive unless a tone was heard in noise, and one could have been played near that place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np
from msgspec.structs import replace

from dsp.scales import Floats, to_hz
from edgetone.decision.findings import note, painted, runs_of, verdict
from edgetone.model.regions import END, MAP_CAM, MAP_HZ, MAP_STEP_CAM, SPEECH, START, EdgePosterior
from edgetone.policy import Policy
from edgetone.records.findings import EarFinding
from edgetone.records.result import Curve, Estimate, Outcome, Region, Stretch, WhyUnknown

_WELL_INSIDE = (MAP_HZ > 560) & (MAP_HZ < 3600)  # many audiograms end at 500 and 4000 Hz
_LEAST_REGION_PLACES = 10  # one Cam
_SLIVER_PLACES = 5
_HAS_EDGE, _MAY_END = 0.8, 0.4
_OUTSIDE_SPEECH = 10  # a region there changes no fitting, and few tones reach it, so it needs more proof

_State = tuple[Literal["alive", "dead", "unknown"], WhyUnknown | None]


def in_doubt(posterior: EdgePosterior, policy: Policy) -> bool:
    """Whether an ear is worth testing, on its audiogram alone."""
    return bool(posterior.dead[_WELL_INSIDE].max() * policy.untested > 1)


@dataclass(frozen=True)
class EarReading:
    """`out_of_reach` gives, for each of `MAP_CAM`, why no tone could be played near it, or None.

    `feared` is the chance that each is dead, with a confused listener counted as many times over as the
    policy's costs say.
    """

    posterior: EdgePosterior
    feared: Floats
    policy: Policy
    out_of_reach: Sequence[WhyUnknown | None]
    played_in_noise: bool
    heard_in_noise: bool

    @cached_property
    def reachable(self) -> np.ndarray:
        return np.array([why is None for why in self.out_of_reach])

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """From low to high."""
        return tuple(self._found.values())

    @cached_property
    def dead(self) -> np.ndarray:
        within = np.zeros(len(MAP_CAM), bool)
        for first, after in self._found:
            within[first:after] = True
        return np.asarray(within & ((1 - self.posterior.dead) * self.policy.false_dead < 1))

    @cached_property
    def alive(self) -> np.ndarray:
        return np.asarray((self.feared * self.policy.false_alive < 1) & self.reachable & self.heard_in_noise)

    @cached_property
    def suspect(self) -> np.ndarray:
        """Where a place outside any region is more likely dead than not, and masking has had a say."""
        likely = (self.posterior.dead > 0.5) & self.reachable & self.played_in_noise
        for first, after in self._found:
            likely[first:after] = False
        return np.asarray(likely)

    @property
    def still_open(self) -> np.ndarray:
        """The places in the speech range that a tone can reach, and that are neither alive nor dead."""
        return np.asarray(SPEECH & self.reachable & ~self.alive & ~self.dead)

    @property
    def settled(self) -> bool:
        """Whether regions have been found, and no other stretch is suspect."""
        return bool(self.regions) and not self.suspect.any()

    @property
    def may_end(self) -> bool:
        """Whether hearing may well return above the highest region, though no upper edge can be named."""
        if not self._found:
            return False
        above = self.posterior.dead[max(self._found)[0] :]
        return bool(above.max() - above[above.argmax() :].min() > _MAY_END)

    def estimate(self, side: int) -> tuple[float, Estimate | None]:
        """The chance of a `START` or an `END` on the map, and its median and 90% interval if there is one."""
        below = self.posterior.edge_below(side)
        chance = float(below[-1] - below[0])
        if chance < 1e-4:
            return chance, None
        cam = np.interp([0.5, 0.05, 0.95], (below - below[0]) / chance, MAP_CAM)
        return chance, Estimate(*map(round, to_hz(cam).tolist()))

    def edge_curve(self, side: int) -> Curve:
        """The chance of the edge lying at each place, where that is not negligible."""
        chance = np.gradient(self.posterior.edge_below(side))
        shown = np.flatnonzero(chance > 1e-3 * chance.max())
        kept = slice(max(shown[0] - 10, 0), shown[-1] + 11)
        return Curve.of(MAP_HZ[kept], (chance / chance.sum())[kept], 5)

    def map(self, alive: bool = True, dead: bool = True) -> tuple[Stretch, ...]:
        """Without `alive` or `dead`, such places are left unknown."""
        states: list[_State] = []
        for at, why in enumerate(self.out_of_reach):
            if dead and self.dead[at]:
                states.append(("dead", None))
            elif alive and self.alive[at]:
                states.append(("alive", None))
            else:
                states.append(("unknown", why or ("answers" if self.played_in_noise else "not_tested")))
        bounds_hz = [0, *np.round(to_hz(MAP_CAM[1:] - MAP_STEP_CAM / 2)).astype(int).tolist(), 20_000]
        stretches, first = [], 0
        for state, run in groupby(states):
            after = first + len(list(run))
            if after - first >= _SLIVER_PLACES or state[0] == "unknown":
                stretches.append(Stretch(bounds_hz[first], bounds_hz[after], *state))
            first = after
        for edge in self.edges if dead else ():
            stretches = [_beside(edge, stretch) for stretch in stretches]
            stretches.append(Stretch(edge.low_hz, edge.high_hz, "unknown", "edge"))
        return painted(stretches, "answers")

    @property
    def edges(self) -> list[Estimate]:
        return [edge for region in self.regions for edge in (region.start, region.end) if edge]

    def conclusion(self) -> EarFinding:
        edges_hz = tuple(edge.rounded().estimate_hz for edge in self.edges)
        match self.regions:
            case (_, _):
                return verdict("dead_region", "island", low_hz=edges_hz[0], high_hz=edges_hz[-1])
            case (Region(start=None),):
                return verdict("apical_dead_region", "dead_below", freq_hz=edges_hz)
            case (Region(end=None),):
                return verdict("dead_region", "dead_above", freq_hz=edges_hz)
            case (_,):
                return verdict("dead_region", "dead_between", freq_hz=(edges_hz,))
        if self.suspect.any():
            return verdict("inconclusive", "suspect", left_hz=_spans_hz(self.suspect))
        if self.alive[SPEECH].all():
            alive_hz = [(each.low_hz, each.high_hz) for each in self.map() if each.state == "alive"]
            return verdict("no_dead_region_found", "alive", freq_hz=alive_hz)
        return self.left_open()

    def also_suspect(self) -> list[EarFinding]:
        """Beside a region that has been named, a second that could not be."""
        wide = self.suspect.sum() >= _LEAST_REGION_PLACES
        return [note("also_suspect", left_hz=_spans_hz(self.suspect))] if wide else []

    def left_open(self) -> EarFinding:
        left = SPEECH & ~self.alive if not self.alive[SPEECH].all() else SPEECH
        whys = {why for why, at in zip(self.out_of_reach, left, strict=True) if at}
        code = next((why for why in ("ceiling", "other_ear", "not_tested") if why in whys), None)
        if None in whys and not self.played_in_noise:
            code = None  # the test ended before it met any limit
        outcome: Outcome = "untestable" if code else "inconclusive"
        return verdict(outcome, f"open_{code or 'answers'}", left_hz=_spans_hz(left))

    @cached_property
    def _found(self) -> dict[tuple[int, int], Region]:
        """Each region, by its run of places. An edge where no tone could be played would be the prior's."""
        chance_dead, found = self.posterior.dead, {}
        edges = [
            edge
            if edge and chance > _HAS_EDGE and np.interp(edge.estimate_hz, MAP_HZ, self.reachable)
            else None
            for chance, edge in map(self.estimate, (START, END))
        ]
        for first, after in runs_of(chance_dead > 0.5) if self.played_in_noise else ():
            cost = self.policy.false_region * (1 if SPEECH[first:after].any() else _OUTSIDE_SPEECH)
            sure = (1 - chance_dead[first:after]) * cost < 1
            start, end = edges[START] if first > 0 else None, edges[END] if after < len(MAP_CAM) else None
            # A region whose end is in doubt is taken to run on, but one with no known start is no finding.
            if sure.sum() >= _LEAST_REGION_PLACES and (start or (end and first == 0)):
                found[first, after] = Region(start, end)
        return found


def _beside(edge: Estimate, stretch: Stretch) -> Stretch:
    """What the answers leave open beside an edge's interval is open because the edge may lie there."""
    touches = stretch.low_hz <= edge.high_hz and edge.low_hz <= stretch.high_hz
    close = stretch.low_hz > edge.low_hz / 1.15 and stretch.high_hz < edge.high_hz * 1.15
    return replace(stretch, why="edge") if stretch.why == "answers" and touches and close else stretch


def _spans_hz(places: np.ndarray) -> list[tuple[float, float]]:
    return [(max(MAP_HZ[first], 250), min(MAP_HZ[after - 1], 8000)) for first, after in runs_of(places)]
