"""What the demo knows of its simulated patient (`firmware_app.listeners.demo`)."""

from firmware_app.records.audiogram import STANDARD_FREQS_HZ, Audiogram, Audiograms, Point

DEMO_EDGE_HZ = 1200

_AUDIOMETER_LIMIT_DB_HL = 100.0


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
