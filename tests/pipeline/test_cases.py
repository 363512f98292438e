from sidecar.alert_kinds import CountEvidence
from sidecar.analysis.protocol import AnalysisResult, Finding
from sidecar.events import Join, MatchVoid
from sidecar.messages import Alert
from sidecar.records import Case
from sidecar.state import StateCache
from tests.support.invented import free_for_all
from tests.support.play import messages_of


class Accuser:
    """Accuses the players in the given slots."""

    extractors = aggregates = ()

    def __init__(self, in_play=(), at_end=(), reason="They never fight."):
        self.in_play, self.at_end, self.reason = in_play, at_end, reason

    def estimate(self, lobby):
        return self.accuse(lobby, self.in_play)

    def conclude(self, lobby):
        return self.accuse(lobby, self.at_end)

    def accuse(self, lobby, slots):
        players = [lobby.members[slot].player for slot in slots]
        return AnalysisResult(
            findings=[Finding("pact", players, 0.9, self.reason, CountEvidence(expected=12, seen=0))]
            if slots
            else []
        )


def alerts(accuser, state_cache=None, seed=1, events=None):
    return messages_of(events or free_for_all(seed), Alert, state_cache, analyses=[accuser])


def story(raised):
    return [(alert.revision, alert.state) for alert in raised]


def test_a_case_opens_once_in_play_and_is_updated_at_the_end():
    raised = alerts(Accuser((0, 1), (1, 0)))
    assert story(raised) == [(1, "open"), (2, "open")]
    assert raised[0].case == raised[1].case
    assert raised[0].id != raised[1].id


def test_a_provisional_case_that_the_end_does_not_bear_out_is_retracted():
    assert story(alerts(Accuser((0, 1)))) == [(1, "open"), (2, "retracted")]


def test_a_void_match_retracts():
    events = [*free_for_all(1)[:-1], MatchVoid(301)]
    assert story(alerts(Accuser((0, 1), (0, 1)), events=events)) == [(1, "open"), (2, "retracted")]


def test_an_unchanged_finding_is_no_news():
    state_cache = StateCache()
    alerts(Accuser(at_end=(0, 1)), state_cache)
    assert alerts(Accuser((0, 1), (0, 1)), state_cache, seed=2) == []


def test_a_growing_clique_stays_one_case():
    state_cache = StateCache()
    (pair,) = alerts(Accuser(at_end=(0, 1)), state_cache)
    (three,) = alerts(Accuser(at_end=(0, 1, 2), reason="Three of them."), state_cache, seed=2)
    assert (three.case, three.revision, len(three.players)) == (pair.case, 2, 3)
    assert alerts(Accuser(at_end=(1, 2), reason="Two of the three."), state_cache, seed=3) == []


def test_a_dismissed_case_stays_quiet():
    state_cache = StateCache()
    (alert,) = alerts(Accuser(at_end=(0, 1)), state_cache)
    state_cache.cases[alert.case] = Case(alert.model_copy(update={"state": "dismissed"}))
    assert alerts(Accuser((0, 1), (0, 1), "More of the same."), state_cache, seed=2) == []


def test_no_alert_names_a_bot():
    events = free_for_all(1)
    events[1] = Join(0, 0, "Sarge", bot=True)
    assert alerts(Accuser((0, 1), (0, 1)), events=events) == []
