"""What goes with the map: the tuning curve to draw, the Fast PTC's signal, and where the TEN test differs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from dsp.ear import tone_db_spl
from dsp.scales import to_cam, to_hz
from dsp.stimuli import Tone
from edgetone.choice.menu import Menu
from edgetone.decision.findings import note
from edgetone.decision.reading import EarReading
from edgetone.model.profile import Profile
from edgetone.model.regions import END, MAP_HZ, SPEECH, START
from edgetone.records.findings import EarFinding, Signal
from edgetone.records.result import Curve, Search, TenRow
from edgetone.sounds.steps import Answered

_PTC_DEPTH_CAM = 2.5  # chosen, so that the tip lies well clear of the signal


def disagreement(reading: EarReading, rows: Sequence[TenRow]) -> list[EarFinding]:
    """Where the TEN(HL) test's criterion and the map say opposite things."""
    at = {row.freq_hz: int(np.abs(MAP_HZ - row.freq_hz).argmin()) for row in rows}
    alive_hz = [r.freq_hz for r in rows if r.verdict == "dead" and reading.alive[at[r.freq_hz]]]
    dead_hz = [r.freq_hz for r in rows if r.verdict == "not_dead" and reading.dead[at[r.freq_hz]]]
    pairs = (("ten_dead_map_alive", alive_hz), ("ten_passed_map_dead", dead_hz))
    return [note(code, freq_hz=freq_hz) for code, freq_hz in pairs if freq_hz]


def ptc_signal(reading: EarReading, menu: Menu, profile: Profile) -> Signal | None:
    """Well inside the dead stretch, or else where hearing is worst."""
    edge, upper_edge = astuple(reading.regions[-1]) if reading.regions else (None, None)
    if not menu.usable.any():
        return None
    if not (nearest := edge or upper_edge):
        return Signal(menu.signal(float(MAP_HZ[SPEECH][profile.at(MAP_HZ[SPEECH]).argmax()])))
    tone = menu.signal(
        float(to_hz(to_cam(nearest.estimate_hz) + (_PTC_DEPTH_CAM if edge else -_PTC_DEPTH_CAM)))
    )
    return Signal(tone, edge.low_hz, None) if edge else Signal(tone, None, nearest.high_hz)


def search(reading: EarReading, menu: Menu, answers: Sequence[Answered]) -> Search | None:
    """The tuning curve that the belief implies, for the signal that met the narrow noise most often."""
    scored = [a.judged for a in answers if a.purpose == "scored"]
    tones = [each.tone for each in scored if each.tone and each.band]
    if not (reading.regions and tones):
        return None
    freq_hz = Counter(tone.freq_hz for tone in tones).most_common(1)[0][0]
    signal = Tone(freq_hz, float(np.median([tone.level_db_hl for tone in tones if tone.freq_hz == freq_hz])))
    edge = min(reading.edges, key=lambda edge: abs(to_cam(edge.estimate_hz) - to_cam(freq_hz)))
    side = START if any(region.start == edge for region in reading.regions) else END
    ends_cam = to_cam([freq_hz, edge.estimate_hz])
    centre_cam = np.arange(max(ends_cam.min() - 4, 5.5), min(ends_cam.max() + 3, 32.5), 0.25)
    curve = Curve.of(to_hz(centre_cam), menu.tuning_curve_db_spl(signal, centre_cam), 1)
    signal_db_spl = round(tone_db_spl(signal), 1)
    return Search(
        round(freq_hz), signal.level_db_hl, signal_db_spl, len(scored), reading.edge_curve(side), curve
    )
