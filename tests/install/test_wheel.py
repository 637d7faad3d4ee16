"""A built wheel, installed by the real installer far from the checkout. This test uses the package index."""

import re
import subprocess
import sys

import pytest

from firmware_app.records.demo import DEMO_EDGE_HZ
from tests.install.conftest import CHECKOUT, install


@pytest.mark.timeout(900)
def test_the_installed_wheel_runs_the_demo(root, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CHECKOUT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    installed = install(root, wheel.name, PIP_COMPILE="0")
    assert installed.returncode == 0, installed.stderr

    def run(program, *args):
        done = subprocess.run([root / program, *args], cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    where = run("opt/edgetone/current/bin/python", "-c", "import ui_tui.console as c; print(c.__file__)")
    assert where.startswith(str(root))
    assert "simulate" in run("usr/local/bin/edgetone-lab", "--help")
    found_hz = int(re.search(r"Edge found: (\d+) Hz", run("usr/local/bin/edgetone", "demo"))[1])
    assert found_hz == pytest.approx(DEMO_EDGE_HZ, rel=0.2)
