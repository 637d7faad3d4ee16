"""Fixtures that start daemons, and end them with the test."""

import os
from contextlib import ExitStack

import pytest

# Containers often set this, and each of the hundreds of daemons and commands would then compile the source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def no_remembered_mappings(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))


@pytest.fixture(scope="session")
def built_rig(tmp_path_factory):
    from tests.rig.bench import build

    return build(tmp_path_factory.mktemp("rig"))


@pytest.fixture
def make_bench(built_rig):
    """Makes a `tests.rig.bench.Bench`, not yet launched."""
    from tests.rig.bench import Bench

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Bench(built_rig, **options))


@pytest.fixture
def make_simulated():
    """Makes a `tests.rig.process.Daemon` with the demo patient, not yet launched."""
    from tests.rig.process import simulated

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(simulated(**options))
