import pytest

from sidecar.store import Store
from tests.support.stored import LEDGERS


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def store(state):
    with Store(state, LEDGERS) as opened:
        yield opened


@pytest.fixture
def other(state, store):
    """A second connection to the same state, as another process has."""
    with Store(state, LEDGERS) as opened:
        yield opened
