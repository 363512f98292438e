"""The `settings` and `address` views, on invented players."""

from math import log

import numpy as np
import pytest

from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.params import default_params
from sidecar.analysis.identity.views import Probe
from sidecar.analysis.protocol import AnalysisResult
from sidecar.events import Client, Join, Kill, MatchEnd, MatchStart, Quit
from sidecar.ids import account_id
from sidecar.pipeline import Pipeline
from sidecar.pipeline.pipeline import enabled_analyses
from sidecar.replay.driver import drive_events
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

PARAMS, SETTINGS = default_params(), AnalysisSettings(enabled=("identity",))
USUAL = {"model": "sarge", "color1": "4", "rate": "9000"}
RARE = USUAL | {"model": "liz/red", "color1": "7"}


class Server:
    """Everyone has the usual settings and an address of their own, unless they are given others."""

    extractors = aggregates = ()

    def __init__(self, players=40, together=2, **clients):
        self.state_cache, self.lobby = StateCache(), None
        for first in range(0, players, together):
            slots = range(first, first + together)
            events = [MatchStart(0, "openarena", f"map{first}", teams=False)]
            for slot in slots:
                own = {"settings": USUAL, "address": f"net{slot}/home{slot}"} | clients.get(f"p{slot}", {})
                events += [Join(0, slot, f"p{slot}", f"guid{slot}"), Client(0, slot, **own)]
            events += [Kill(t, first + t % together, first + (t + 1) % together) for t in range(12)]
            self._play([*events, *(Quit(12, slot) for slot in slots)], enabled_analyses(SETTINGS))

    def _play(self, events, analyses):
        pipeline = Pipeline(SETTINGS, self.state_cache, analyses=analyses, periodic=False)
        list(drive_events([[*events, MatchEnd(20)]], pipeline))

    def conclude(self, lobby):
        self.lobby = lobby
        return AnalysisResult()

    def clues(self, name, known=0, **client):
        """What a view makes of a newcomer who has only connected."""
        newcomer = [Join(0, 99, "new", "new"), Client(0, 99, **client)]
        self._play(
            [MatchStart(0, "openarena", f"later{len(self.state_cache.learned)}"), *newcomer, Kill(1, 97, 98)],
            [self],
        )
        gallery = Gallery.of(self.state_cache, "openarena", PARAMS)
        view, known = gallery.views[name], account_id(f"guid{known}")
        observed = {name: view.observe(self.lobby).get(0)}
        probe = Probe(None, {}, account=account_id("new"), header=self.lobby.header, observed=observed)
        clues = view.explain(probe, known)
        assert sum(c.weight for c in clues) == pytest.approx(view.score([probe])[0, gallery.column[known]])
        return clues


def test_rare_settings_count_by_their_rarity():
    (alone,) = Server(p0={"settings": RARE}).clues("settings", settings=RARE)
    (shared,) = Server(**{f"p{n}": {"settings": RARE} for n in range(5)}).clues("settings", settings=RARE)
    assert (alone.text, alone.one_in, shared.one_in) == ("same skin and colours", 40, 9)
    assert alone.weight > shared.weight > 0
    assert alone.weight == pytest.approx(log(alone.one_in))


def test_what_most_have_counts_for_nothing_and_so_does_a_default_that_few_have():
    assert Server().clues("settings", settings=USUAL) == []
    others = {f"p{n}": {"settings": USUAL | {"model": f"own{n}"}} for n in range(1, 8)}
    assert Server(8, **others).clues("settings", settings=USUAL) == []


def test_settings_that_go_together_are_counted_once():
    def preset(level):
        return {f"graphics{n}": level for n in range(30)}

    everyone = {f"p{n}": {"settings": preset(n // 4)} for n in range(40)}
    (clue,) = Server(**everyone).clues("settings", settings=preset(0))
    assert log(8) < clue.weight < log(12)


def test_a_change_speaks_mildly_against():
    server = Server(p0={"settings": RARE})
    (reinstalled,) = server.clues("settings", settings=USUAL | {"rate": "1"})
    assert (reinstalled.text, reinstalled.weight) == ("differs in skin, colours and network settings", -1.5)
    assert sum(clue.weight for clue in server.clues("settings", settings=RARE | {"color1": "1"})) > 2


def test_an_address_says_more_than_its_network():
    server = Server()
    (address,) = server.clues("address", address="net0/home0")
    network, moved = server.clues("address", address="net0/elsewhere")
    assert (address.text, network.text) == (
        "connects from the same address",
        "connects from the same network",
    )
    assert address.weight > network.weight + moved.weight > 0
    assert server.clues("address") == []


@pytest.mark.parametrize(("behind_it", "together"), [(range(40), 2), ([0, 4, 5, 6], 4)], ids=["all", "few"])
def test_a_gateway_counts_for_nothing(behind_it, together):
    server = Server(together=together, **{f"p{n}": {"address": "net/gateway"} for n in behind_it})
    assert server.clues("address", address="net/gateway") == []


def test_stored_accounts_are_compared_and_a_removed_one_is_forgotten():
    server = Server(p0={"settings": RARE}, p7={"settings": RARE})
    gallery = Gallery.of(server.state_cache, "openarena", PARAMS)
    view, probe = gallery.views["settings"], Probe(None, {}, account=account_id("guid7"))
    assert gallery.ids[np.argmax(view.score([probe]))] == account_id("guid0")
    server.state_cache.table(view.aggregates[0], "openarena").put((account_id("guid0"), ""), None)
    assert view.score([probe]).max() == 0
