import socket
import subprocess

import pytest

from firmware_app.config import Clinic, Config, load_config
from firmware_app.errors import Declined
from tests.rig.process import Daemon

DOCUMENTED = """
socket = "/run/edgetone/control.sock"
state_dir = "/var/lib/edgetone"
[audio]
device = "hw:CARD=DAC"
[buttons]
pin_factory = "lgpio"
yes_pin = 17
no_pin = 27
"""


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "edgetone.toml"
    path.write_text(text, encoding)
    return load_config(path)


def test_the_documented_settings_are_the_defaults(tmp_path):
    defaults = Config(clinic=Clinic("", socket.gethostname(), "", str(tmp_path / "instructions")))
    assert load(tmp_path, DOCUMENTED) == load(tmp_path, "") == defaults
    assert load(tmp_path, DOCUMENTED.replace("\n", "\r\n"), "utf-8-sig") == defaults
    assert Config().simulation is None
    assert Config().lights.pins == ()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("sockett = 'x'", "sockett"),
        ("[audio]\nvolume = 3", "volume"),
        ("[light]\nanswer_pin = 22", "light"),
        ("[buttons]\nyes_pin = 'seventeen'", "buttons.yes_pin"),
        ("[buttons]\nyes_pin = 170", "buttons.yes_pin"),
        ("[lights]\nanswer_pin = 17", "pin 17"),
        ("[lights]\ninterval_pins = [1, 2, 3, 4]", "interval_pins"),
        ("[simulation]\nspeed = -1", "speed"),
        ("[simulation]\nspeed = nan", "speed"),
        ("[buttons]\nsource = 'mouse'", "buttons.source"),
        ('[clinic]\nname = "two\\nlines"', "clinic.name"),
        ("[audio", "edgetone.toml"),
    ],
)
def test_a_bad_setting_is_refused_by_name(tmp_path, text, named):
    with pytest.raises(Declined, match=named):
        load(tmp_path, text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Declined, match=r"absent\.toml"):
        load_config(tmp_path / "absent.toml")


@pytest.mark.parametrize(("settings", "code"), [("", 0), ("loudness = 11", 1)])
def test_check_touches_nothing_and_refuses_with_one_line(settings, code):
    with Daemon(settings) as daemon:
        done = subprocess.run([*daemon.command(), "--check"], capture_output=True, text=True)
        assert (done.returncode, len(done.stderr.splitlines())) == (code, code)
        assert list(daemon.folder.iterdir()) == [daemon.config]
