"""LOINC codes of hearing thresholds, as two FHIR guides list them (PACIO SPLASCH and Grove)."""

from dsp.stimuli import EARS

SYSTEM = "http://loinc.org"
PANEL = "89015-2"
BONE_PANEL = "100652-7"
"""Its members have the same codes as those by air, so only the panel tells them apart."""

_RIGHT_AND_LEFT = {
    250: ("91374-9", "91375-6"),
    500: ("89025-1", "89024-4"),
    750: ("91378-0", "91379-8"),
    1000: ("89017-8", "89016-0"),
    1500: ("91372-3", "91373-1"),
    2000: ("89019-4", "89018-6"),
    3000: ("89021-0", "89020-2"),
    4000: ("89023-6", "89022-8"),
    5000: ("91376-4", "91377-2"),
    6000: ("89027-7", "89026-9"),
    8000: ("89029-3", "89028-5"),
}

CODES = {(ear, hz): codes[side] for hz, codes in _RIGHT_AND_LEFT.items() for side, ear in enumerate(EARS)}
THRESHOLDS = {code: place for place, code in CODES.items()}
