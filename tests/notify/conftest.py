import pytest

from tests.notify.mock_hook import MockHook


@pytest.fixture
def hook():
    with MockHook() as mock:
        yield mock
