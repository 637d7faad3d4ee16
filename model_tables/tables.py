"""Excitation by look-up, for the sounds that the edge search uses.

A filter's two skirts are tabled apart, each against its own sharpness, and their powers add. So an
ear may have any pair of slopes. Only the lower skirt depends on level.

| Array | Axes | Holds |
|---|---|---|
| `band_lower`, `band_upper` | centre, offset of the place, (level,) sharpness | mean gain on that side |
| `band_share` | centre, offset | the share of the band's power that lies below the place |
| `band_total`, `middle_ear` | place | the middle ear's gain for a band or tone centred there |
| `ten_lower`, `ten_upper` | place, (level,) sharpness | excitation, re the TEN's level per ERB_N |
| `roex` | distance | a tone's gain, by slope times deviation |

Gains are stored in hundredths of a dB. A band's mean gain and its share are kept apart because both are
smooth where the place leaves the band, and their product is not.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RegularGridInterpolator

from dsp.scales import Floats, erb_hz, to_cam, to_db, to_power
from model_tables import file
from model_tables.excitation import level_factor
from model_tables.file import TableError

__all__ = ["Skirts", "TableError", "Tables", "load_tables"]

STEPS_PER_DB = 100


@dataclass(frozen=True)
class Skirts:
    """Power through each skirt. The last axis is the sharpness that was asked for."""

    lower: Floats
    upper: Floats


class Tables:
    """Each look-up broadcasts its places, centres and levels. Beyond an axis its end is used.

    `sharpness` is one list for all places, or a row for each place of a `(places, stimuli)` look-up.
    """

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        def table(name: str, *axes: str) -> "_Table":
            return _Table([arrays[axis] for axis in axes], arrays[name].astype(np.float32) / STEPS_PER_DB)

        self._sharpness = arrays["sharpness"]
        self._band_lower = table("band_lower", "centre_cam", "lower_offset_cam", "level_db")
        self._band_upper = table("band_upper", "centre_cam", "upper_offset_cam")
        self._band_share = _Table([arrays["centre_cam"], arrays["lower_offset_cam"]], arrays["band_share"])
        self._band_total = table("band_total", "place_cam")
        self._ten_lower = table("ten_lower", "place_cam", "level_db")
        self._ten_upper = table("ten_upper", "place_cam")
        self._middle_ear = table("middle_ear", "place_cam")
        self._roex = table("roex", "distance")

    def band(
        self, place_cam: ArrayLike, centre_cam: ArrayLike, level_db_spl: ArrayLike, sharpness: Floats
    ) -> Skirts:
        """The masker of `dsp.noises.masker_band`."""
        offset_cam = np.asarray(place_cam) - np.asarray(centre_cam)
        share = self._band_share(centre_cam, offset_cam)[..., None]
        total = to_power(self._band_total(centre_cam) + np.asarray(level_db_spl))[..., None]
        lower = self._at(self._band_lower(centre_cam, offset_cam, level_db_spl), sharpness)
        upper = self._at(self._band_upper(centre_cam, offset_cam), sharpness)
        return Skirts(lower * (total * share), upper * (total * (1 - share)))

    def ten(self, place_cam: ArrayLike, level_db_hl: float, sharpness: Floats) -> Skirts:
        lower = self._at(self._ten_lower(place_cam, level_db_hl), sharpness)
        upper = self._at(self._ten_upper(place_cam), sharpness)
        return Skirts(lower * to_power(level_db_hl), upper * to_power(level_db_hl))

    def tone_db(self, place_hz: Floats, freq_hz: float, level_db_spl: float, sharpness: Floats) -> Floats:
        """By place and sharpness, which is that of the one skirt that the tone lies on."""
        level_db = level_db_spl + float(self._middle_ear(to_cam(freq_hz)))
        slope = np.where(freq_hz < place_hz, level_factor(level_db), 1.0)
        distance = 4 * slope * np.abs(freq_hz - place_hz) / erb_hz(place_hz)
        return np.asarray(level_db + self._roex(distance[..., None] * sharpness))

    def band_db(
        self, place_cam: ArrayLike, centre_cam: ArrayLike, level_db_spl: ArrayLike, sharpness: Floats
    ) -> Floats:
        """`band`, for filters whose two skirts are broadened alike."""
        skirts = self.band(place_cam, centre_cam, level_db_spl, sharpness)
        return to_db(skirts.lower + skirts.upper)

    def _at(self, gain_db: Floats, sharpness: Floats) -> Floats:
        nodes = self._sharpness
        weights = np.stack([np.interp(sharpness, nodes, unit) for unit in np.eye(len(nodes))], axis=-2)
        return to_power(gain_db @ weights)


class _Table:
    def __init__(self, axes: list[np.ndarray], values: np.ndarray) -> None:
        self._axes = axes
        self._interpolate = RegularGridInterpolator(axes, values.astype(float))

    def __call__(self, *coordinates: ArrayLike) -> Floats:
        clipped = [np.clip(c, axis[0], axis[-1]) for c, axis in zip(coordinates, self._axes, strict=True)]
        points = np.stack(np.broadcast_arrays(*clipped), axis=-1)
        found = self._interpolate(points.reshape(-1, len(clipped)))
        return np.asarray(found.reshape(points.shape[:-1] + found.shape[1:]))


def load_tables(path: Path = file.SHIPPED) -> Tables:
    try:
        return Tables(file.read(path))
    except (KeyError, ValueError) as error:
        raise TableError(f"the tables at {path} do not match this version: {error}") from None


@cache
def shipped_tables() -> Tables:
    """For programs that run many exams: read once."""
    return load_tables()
