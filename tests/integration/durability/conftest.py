import pytest

from tests.support.mosquitto import Collector, Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def seen(broker):
    with Collector(broker.port) as seen:
        yield seen


@pytest.fixture
def logs(tmp_path):
    """Three empty logs, by the name of their server."""
    logs = {f"game-{name}": tmp_path / f"{name}.log" for name in "abc"}
    for log in logs.values():
        log.touch()
    return logs
