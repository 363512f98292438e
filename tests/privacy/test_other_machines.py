"""An erasure cannot reach a journal on another machine, and says whose is left."""

import pytest

from sidecar.privacy.erasure import Erasure, forget_players
from sidecar.privacy.masking import note_scrubbed, scrub_journals, warnings
from sidecar.store import Journal, Store
from tests.support.postgresql import fresh_database
from tests.support.stored import AGGREGATES, commit_step, match_step, player


@pytest.mark.postgresql
def test_a_server_is_named_until_its_daemon_has_scrubbed(tmp_path):
    with fresh_database() as url, Store(url, AGGREGATES) as store:
        with Store(url, AGGREGATES) as stopped:
            stopped.claim(["here", "far"])
        Journal(tmp_path, "here").close()
        commit_step(store, match_step(1, [player(0), player(1)]), server="only-replayed", send=False)
        forget_players(store, [player(0).id])
        assert scrub_journals(store, tmp_path, wait_s=0) == ["far"]
        note_scrubbed(store, "far", store.load(), [])
        assert scrub_journals(store, tmp_path, wait_s=0) == []


def test_a_fleet_of_them_takes_one_line():
    (warning,) = warnings(Erasure(), [f"s{number}" for number in range(500)])
    assert "s9 and 490 more has not yet masked" in warning
