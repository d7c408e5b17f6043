import pytest

from pipelines.sources import retrying
from tests.servers import stand_in


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(retrying, "LONGEST_WAIT_SECONDS", 0.01)
    with stand_in() as server:
        yield server
