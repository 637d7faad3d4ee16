import tempfile
from pathlib import Path

import pytest

from tests.commands.scripted import ScriptedDaemon


@pytest.fixture
def short_path():
    """A folder whose path leaves room for a socket's name."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def daemon(short_path):
    with ScriptedDaemon(short_path / "sock") as server:
        yield server
        server.shutdown()


@pytest.fixture
def audiogram_file(tmp_path):
    path = tmp_path / "audiogram.csv"
    path.write_text("ear,250,500,1000,2000,4000,8000\nright,20,25,45,80,100,NR\nleft,10,10,15,,30,40\n")
    return path
