import pytest

from firmware_app import protocol
from ui_tui import launch


def test_the_early_stop_is_the_protocols():
    assert (protocol.encode(protocol.Stop()), protocol.DEFAULT_SOCKET) == (launch.STOP, launch.DEFAULT_SOCKET)


@pytest.mark.parametrize("arguments", ["stop", "--socket {} stop", "--socket={} stop"])
def test_the_early_stop_alone_ends_an_exam(make_simulated, monkeypatch, arguments):
    daemon = make_simulated(speed=1).launch()
    monkeypatch.setenv(
        "EDGETONE_SOCKET", str(daemon.socket if arguments == "stop" else daemon.folder / "none")
    )
    daemon.start()
    for harmless in (["--socket", str(daemon.socket), "stop", "--help"], ["show", "stop"]):
        launch.stop_early(harmless)
    assert daemon.status().state == "running"
    launch.stop_early(arguments.format(daemon.socket).split())
    daemon.until_state("idle")
    assert daemon.record().state == "stopped"
