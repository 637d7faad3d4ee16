"""Each screen as plain text, which is also all that a monochrome terminal can rely on.

After a deliberate change, read the difference and run this file with UPDATE_SNAPSHOTS=1.
"""

import os
from pathlib import Path

import pytest

from tests.console.scenes import SCENES, staged

FOLDER = Path(__file__).with_name("snapshots")

# Python's codec has control characters where the code page itself has its arrows and triangles.
CP437 = set(bytes(range(32, 256)).decode("cp437")) | set("►◄↑↓→←▲▼\n")

# These show text that other modules write, and which is tested there.
NOT_COMPARED = {"result-details"}


@pytest.mark.parametrize("name", SCENES)
async def test_screen(name):
    path = FOLDER / f"{name}.txt"
    async with staged(SCENES[name]) as technician:
        if name not in NOT_COMPARED:
            if os.environ.get("UPDATE_SNAPSHOTS"):
                await technician.pilot.pause(0.3)
                path.write_text(technician.screen + "\n", encoding="utf-8")
            expected = path.read_text(encoding="utf-8").removesuffix("\n")
            await technician.until(lambda: technician.screen == expected, f"this:\n{expected}\nbut only", 15)
        screen = technician.screen
    assert set(screen) <= CP437
    assert "Ctrl+X STOP" in screen.splitlines()[0]


def test_no_snapshot_is_left_over():
    assert {path.stem for path in FOLDER.iterdir()} == set(SCENES) - NOT_COMPARED
