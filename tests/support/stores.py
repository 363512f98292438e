"""Fixtures that open a store on each database, for the folders that test it."""

import pytest

from sidecar.store import Store
from tests.support.postgresql import fresh_database
from tests.support.stored import AGGREGATES, POSTGRESQL


def pytest_generate_tests(metafunc):
    """A test of the store runs on both databases, unless it picks one. A journal is always in a folder."""
    picks = any(
        "state" in mark.args[0]
        for mark in metafunc.definition.iter_markers("parametrize")
        if mark.kwargs.get("indirect")
    )
    if "store" in metafunc.fixturenames and not picks:
        metafunc.parametrize("state", ["sqlite", POSTGRESQL], indirect=True)


@pytest.fixture
def state(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        yield tmp_path / "state"
    else:
        with fresh_database() as url:
            yield url


@pytest.fixture
def store(state):
    with Store(state, AGGREGATES) as opened:
        yield opened


@pytest.fixture
def other(state, store):
    """A second connection to the same state, as another process has."""
    with Store(state, AGGREGATES) as opened:
        yield opened
