"""The earphones: the level in each one's coupler that is 0 dB HL (its RETSPL), and how it fits the ear.

The values come from makers' manuals and public code: HDA200 after ISO 389-8 (Auditory Modeling Toolbox);
DD450 equal to it (Smull, Madsen & Margolis 2019); DD65v2 from the STFN audiometry code; DD45 and TDH39 from
the Interacoustics AA222 manual and 29 CFR 1910.95 appendix E; ER3A from the E-A-RTONE manual.
"""

from typing import Literal

from msgspec import Struct

from dsp.stimuli import Ear

_HDA200: dict[float, float] = {
    125: 30.5, 160: 26, 200: 22, 250: 18, 315: 15.5, 400: 13.5, 500: 11, 630: 8, 750: 6, 800: 6,
    1000: 5.5, 1250: 6, 1500: 5.5, 1600: 5.5, 2000: 4.5, 2500: 3, 3000: 2.5, 3150: 4, 4000: 9.5,
    5000: 14, 6000: 17, 6300: 17.5, 8000: 17.5,
}  # fmt: skip

RETSPL_DB: dict[str, dict[str, dict[float, float]]] = {
    "HDA200": {"IEC60318-1+flat_plate": _HDA200},
    "DD450": {"IEC60318-1+flat_plate": _HDA200},
    "DD65v2": {
        "IEC60318-1+flat_plate": {
            125: 30.5, 160: 25.5, 200: 21.5, 250: 17, 315: 14, 400: 10.5, 500: 8, 630: 6.5, 750: 5.5,
            800: 5, 1000: 4.5, 1250: 3.5, 1500: 2.5, 1600: 2.5, 2000: 2.5, 2500: 2, 3000: 2, 3150: 3,
            4000: 9.5, 5000: 15.5, 6000: 21, 6300: 21, 8000: 21,
        },
    },
    "DD45": {
        "IEC60318-3": {
            125: 47.5, 250: 27, 500: 13, 750: 6.5, 1000: 6, 1500: 8, 2000: 8, 3000: 8, 4000: 9, 6000: 20.5,
            8000: 12,
        },
    },
    "TDH39": {
        "IEC60318-3": {
            125: 45, 250: 25.5, 500: 11.5, 750: 7.5, 1000: 7, 1500: 6.5, 2000: 9, 3000: 10, 4000: 9.5,
            6000: 15.5, 8000: 13,
        },
    },
    "ER3A": {
        "HA-1": {
            125: 26.5, 250: 14.5, 500: 6, 750: 2, 1000: 0, 1500: 0, 2000: 2.5, 3000: 2.5, 4000: 0,
            6000: -2.5, 8000: -3.5,
        },
        "HA-2_rigid_tube": {
            125: 26, 250: 14, 500: 5.5, 750: 2, 1000: 0, 1500: 2, 2000: 3, 3000: 3.5, 4000: 5.5, 6000: 2,
            8000: 0,
        },
        "IEC60318-4": {
            125: 28, 250: 17.5, 500: 9.5, 750: 6, 1000: 5.5, 1500: 9.5, 2000: 11.5, 3000: 13, 4000: 15,
            6000: 16, 8000: 15.5,
        },
    },
}  # fmt: skip

INSERT_ATTENUATION_DB = 50.0
REQUIRED_FREQS_HZ = (250, 500, 1000, 2000, 3000, 4000, 6000, 8000)

Fit = Literal["supra_aural", "circumaural", "insert"]
_FITS: dict[str, Fit] = {
    "HDA200": "circumaural",
    "DD450": "circumaural",
    "DD65v2": "circumaural",
    "ER3A": "insert",
}

OCCLUSION_DB: dict[Fit, dict[int, float]] = {
    "supra_aural": {500: 17.0, 1000: 8.0},
    "circumaural": {},
    "insert": {500: 6.0, 1000: 6.0},
}
"""How much louder a tone by bone is in a sound middle ear that is covered: the middle of the ranges in
Gelfand's textbook. A circumaural earphone hardly changes it (Margolis & Moore 2011)."""


class Earphone(Struct, frozen=True):
    """`retspl_db` is the coupler's dB SPL for 0 dB HL, by frequency in Hz, from 250 to 8000 Hz at least.

    `interaural_attenuation_db` is the least that a sound loses on its way to the other cochlea. Clinics take
    40 dB, or 50 for inserts. Its `fit` says how much of the room it keeps out.
    """

    name: str
    retspl_db: dict[float, float]
    interaural_attenuation_db: float = 40.0
    coupler: str = ""
    fit: Fit = "supra_aural"

    def __post_init__(self) -> None:
        if not self.retspl_db or min(self.retspl_db) > 250 or max(self.retspl_db) < 8000:
            raise ValueError("an earphone needs reference levels from 250 to 8000 Hz")
        if not all(-20 <= level_db <= 60 for level_db in self.retspl_db.values()):
            raise ValueError("a reference level lies between -20 and 60 dB SPL")
        if not 30 <= self.interaural_attenuation_db <= 70:
            raise ValueError("the interaural attenuation lies between 30 and 70 dB")


def find_earphone(name: str, coupler: str | None = None) -> Earphone:
    """Look an earphone up by name, whatever its letter case, spaces and hyphens."""
    known = next((known for known in RETSPL_DB if _bare(known) == _bare(name)), None)
    if known is None:
        raise ValueError(f"unknown earphone {name!r}: choose one of {', '.join(RETSPL_DB)}")
    couplers = [c for c in RETSPL_DB[known] if not coupler or _bare(c) == _bare(coupler)]
    choices = ", ".join(RETSPL_DB[known])
    if not couplers:
        raise ValueError(f"the {known} has no reference levels for coupler {coupler!r}, only for {choices}")
    if len(couplers) > 1:
        raise ValueError(f"the {known}'s reference levels depend on the coupler: name one of {choices}")
    fit = _FITS.get(known, "supra_aural")
    attenuation_db = INSERT_ATTENUATION_DB if fit == "insert" else 40.0
    return Earphone(known, RETSPL_DB[known][couplers[0]], attenuation_db, couplers[0], fit)


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


class Reading(Struct, frozen=True):
    """A meter's, of a tone in the coupler. 0 dBFS is a full-scale sine. `row` is its line in a file, or 0."""

    ear: Ear
    freq_hz: float
    level_dbfs: float
    coupler_db_spl: float
    row: int = 0

    @property
    def full_scale_db_spl(self) -> float:
        return self.coupler_db_spl - self.level_dbfs
