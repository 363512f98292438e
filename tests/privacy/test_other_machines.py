"""An erasure cannot reach a journal on another machine, and says whose is left."""

import pytest

from sidecar.privacy.journals import scrub_journals, warnings
from sidecar.store import Journal, Store
from sidecar.store.erasure import Erasure
from tests.support.postgresql import fresh_database
from tests.support.stored import AGGREGATES, match_step, player


@pytest.mark.postgresql
def test_a_server_is_named_until_its_daemon_has_scrubbed(tmp_path):
    with fresh_database() as url, Store(url, AGGREGATES) as store:
        with Store(url, AGGREGATES) as stopped:
            stopped.claim(["here", "far"])
        Journal(tmp_path, "here").close()
        store.commit(match_step(1, [player(0), player(1)]), server="only-replayed", send=False)
        store.forget([player(0).id])
        assert scrub_journals(store, tmp_path, wait_s=0) == ["far"]
        store.note_scrubbed("far", store.load(), [])
        assert scrub_journals(store, tmp_path, wait_s=0) == []


def test_a_fleet_of_them_takes_one_line():
    (warning,) = warnings(Erasure(), [f"s{number}" for number in range(500)])
    assert "s9 and 490 more has not yet masked" in warning
