import pytest

from data_schemas.errors import InputError
from pipelines.sources.retrying import PassingError, persistently


def test_waits_double_unless_the_server_asks_for_longer(monkeypatch):
    waits, asked = [], iter(["", "30", "", "9999", ""])
    monkeypatch.setattr("tenacity.nap.time.sleep", waits.append)

    def request():
        raise PassingError("HTTP 503", {"Retry-After": next(asked)})

    with pytest.raises(InputError, match="5 attempts: HTTP 503"):
        persistently(request, "https://example.org")
    assert waits == [1, 30, 4, 120]
