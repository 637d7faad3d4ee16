"""What the demo knows of its simulated patients (`firmware_app.listeners.demo`). It examines right ears."""

from msgspec import Struct
from msgspec.structs import replace

from edgetone.records.audiogram import STANDARD_FREQS_HZ, Audiogram, Audiograms, Point

DEMO_EDGE_HZ = 1200

_AUDIOMETER_LIMIT_DB_HL = 100.0


class DemoPatient(Struct, frozen=True):
    """`factory` makes the listener. The thresholds are that listener's, to the nearest 5 dB.

    If it is tested `by_bone`, both ears are measured from nothing.
    """

    factory: str
    right: Audiogram
    left: Audiogram
    edge_hz: int | None = None
    upper_edge_hz: int | None = None
    by_bone: bool = False

    @property
    def audiograms(self) -> Audiograms:
        return {"right": self.right, "left": self.left}

    @property
    def listener(self) -> str:
        """As `simulation.listener` and `simulate --listener` take it."""
        return f"firmware_app.listeners.demo:{self.factory}"


def _audiogram(*levels_db_hl: float | None) -> Audiogram:
    return tuple(
        Point(freq_hz, _AUDIOMETER_LIMIT_DB_HL, "no_response")
        if level is None
        else Point(freq_hz, float(level))
        for freq_hz, level in zip(STANDARD_FREQS_HZ, levels_db_hl, strict=True)
    )


DEMO_AUDIOGRAMS: Audiograms = {
    "right": _audiogram(20, 25, 30, 35, 50, 70, None, None, None, None),
    "left": _audiogram(20, 25, 30, 35, 45, 55, 60, 70, 75, 80),
}

DEMO_PATIENTS = {
    "steep": DemoPatient("demo_patient", DEMO_AUDIOGRAMS["right"], DEMO_AUDIOGRAMS["left"], DEMO_EDGE_HZ),
    "severe": DemoPatient(
        "severe_patient",
        right=_audiogram(70, 75, 80, 85, 100, None, None, None, None, None),
        left=_audiogram(65, 70, 75, 75, 80, 80, 85, 90, 90, 90),
        edge_hz=750,
    ),
    "rising": DemoPatient(
        "rising_patient",
        right=_audiogram(65, 60, 55, 45, 40, 35, 30, 25, 25, 25),
        left=_audiogram(55, 50, 45, 40, 35, 25, 20, 20, 20, 20),
        upper_edge_hz=1000,
    ),
    "two-edged": DemoPatient(
        "two_edged_patient",
        right=_audiogram(20, 35, 45, 50, 65, 70, 60, 50, 35, 30),
        left=_audiogram(20, 30, 35, 40, 45, 50, 45, 35, 30, 25),
        edge_hz=1000,
        upper_edge_hz=4000,
    ),
    "island": DemoPatient(
        "island_patient",
        right=_audiogram(60, 55, 45, 45, 45, 45, 65, 95, None, None),
        left=_audiogram(50, 45, 40, 40, 45, 45, 50, 55, 65, 70),
        edge_hz=2000,
        upper_edge_hz=800,
    ),
    "flat-tuned": DemoPatient(
        "flat_tuned_patient",
        right=_audiogram(30, 35, 40, 45, 50, 60, 80, 95, None, None),
        left=_audiogram(30, 40, 40, 45, 50, 55, 60, 65, 65, 65),
        edge_hz=1500,
    ),
    "mixed": DemoPatient(
        "mixed_patient",
        right=_audiogram(50, 55, 55, 55, 60, 65, 75, 80, 80, 80),
        left=_audiogram(10, 15, 20, 20, 30, 35, 45, 55, 55, 55),
        by_bone=True,
    ),
}
DEMO_PATIENTS["confused"] = replace(DEMO_PATIENTS["two-edged"], factory="confused_patient")
