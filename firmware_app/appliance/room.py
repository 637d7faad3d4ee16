"""The room as the appliance knows it: the microphone's levels in dB SPL, and what they leave measurable."""

import time
from operator import add, sub

from dsp.earphones import find_earphone
from dsp.room import OCTAVES_HZ, RAISED_WITHIN_DB, Room, dba, from_bands, masked_db_hl, ward
from firmware_app.appliance.upkeep import Upkeep
from firmware_app.errors import Declined, Fault
from firmware_app.hardware.ports import Devices
from firmware_app.protocol import CalibrateMicrophone, RoomNow
from firmware_app.store.rows import StoredMicrophone

_SHOWN_S = 1.0
_SHOWN_HZ = (250, 500, 1000, 2000, 4000)
_COMPARED_S = 3.0
_METER_DBA = (55.0, 100.0)  # well over a microphone's own hiss, and under its clipping
_STEADY_DB = 2.0
_FULL_SCALE_DB_SPL = (85.0, 150.0)  # measuring microphones are sold at 112 to 130


class RoomWatch:
    def __init__(self, devices: Devices, upkeep: Upkeep) -> None:
        self._microphone, self._ears, self._upkeep = devices.microphone, devices.ears, upkeep
        self._looked_s = 0.0
        self._shown: Room | None = None
        self._silent = False

    @property
    def problem(self) -> Fault | None:
        """Why the microphone in the settings gives no level. It bars no exam."""
        if self._microphone and not self._microphone.problem and not self._stored():
            return Fault("the microphone is not calibrated", "run `edgetone calibrate --microphone FILE`")
        if self._microphone and not self._microphone.problem and self._silent:
            return Fault("the microphone is silent", "see that it is not muted, and plug it in again")
        return self._microphone.problem if self._microphone else None

    def read(self, duration_s: float) -> Room | None:
        """During the time that has just passed."""
        if self._ears:
            return self._ears.room
        stored = self._stored()
        if not (self._microphone and stored and (levels_dbfs := self._microphone.levels_dbfs(duration_s))):
            return None
        levels_db_spl = (min(level, 149.0) for level in map(add, levels_dbfs, stored.full_scale_db_spl))
        room = from_bands(dict(zip(OCTAVES_HZ, levels_db_spl, strict=True)))
        self._silent = room is None
        return room

    def shown(self, typed_dba: float | None) -> RoomNow | None:
        if time.monotonic() > self._looked_s + _SHOWN_S:
            self._shown, self._looked_s = self.read(_SHOWN_S), time.monotonic()
        room = self._shown or (None if typed_dba is None else ward(typed_dba))
        stored = self._upkeep.calibration
        if not (room and stored):
            return None
        masked = masked_db_hl(room, find_earphone(stored.earphone, stored.coupler).fit)
        lowest_db_hl = {hz: round(masked[OCTAVES_HZ.index(hz)] + RAISED_WITHIN_DB) for hz in _SHOWN_HZ}
        return RoomNow(round(dba(room)), self._shown is None, lowest_db_hl)

    def calibrate(self, request: CalibrateMicrophone) -> None:
        """The maker's file gives the shape of the response, and the meter its level."""
        microphone, response_db = self._microphone, request.response_db
        if not microphone:
            raise Declined("the settings name no microphone: add its `device` under [microphone]")
        if len(response_db) != len(OCTAVES_HZ) or not all(abs(db) <= 20 for db in response_db):
            raise Declined("a measuring microphone's response is within 20 dB of flat, in each of 7 octaves")
        if not _METER_DBA[0] <= request.meter_dba <= _METER_DBA[1]:
            raise Declined("compare the two in a steady noise of {:g} to {:g} dB(A)".format(*_METER_DBA))
        whole, last = microphone.levels_dbfs(_COMPARED_S), microphone.levels_dbfs(_COMPARED_S / 3)
        if not (whole and last):
            raise Declined(str(microphone.problem or "the microphone has only just started: try again"))
        if abs(dba(whole) - dba(last)) > _STEADY_DB:
            raise Declined("the noise was not steady over the last three seconds: try again")
        full_scale_db_spl = request.meter_dba - dba(tuple(map(sub, whole, response_db)))
        if not _FULL_SCALE_DB_SPL[0] <= full_scale_db_spl <= _FULL_SCALE_DB_SPL[1]:
            raise Declined(
                "the microphone does not hear what the meter reads: is it muted, or another device?"
            )
        microphone.gains = None
        by_octave = tuple(round(full_scale_db_spl - db, 1) for db in response_db)
        self._upkeep.add(microphone=StoredMicrophone(microphone.identity, microphone.read_gains(), by_octave))

    def _stored(self) -> StoredMicrophone | None:
        """The calibration of the microphone that is plugged in, which is then held at its gains."""
        stored = self._upkeep.calibration.microphone if self._upkeep.calibration else None
        if self._microphone:
            stored = stored if stored and stored.card == self._microphone.identity else None
            self._microphone.gains = stored.gains if stored else None
        return stored
