"""Fixtures that start daemons, and end them with the test."""

from contextlib import ExitStack

import pytest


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
