import time

import pytest


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """Times are shown in the local zone, and NO_COLOR changes what is drawn."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        patch.delenv("NO_COLOR", raising=False)
        time.tzset()
        yield
    time.tzset()
