"""Answers the `features` request from the match under way, and changes nothing."""

from sidecar import answers
from sidecar.analysis.protocol import MatchSnapshot
from sidecar.features import SOURCES, TIMED_GROUPS
from sidecar.match.accounts import Member


def window_features(lobby: MatchSnapshot, player_id: str | None) -> answers.Features:
    """Of one player or of all who are playing. Someone who gets no estimates has no features either."""
    window = lobby.window()
    return answers.Features(
        match=lobby.header.match,
        game=lobby.header.game,
        since=round(window.since, 3),
        t=round(lobby.now, 3),
        players=[
            _of_player(window, member)
            for member in lobby.members
            if member.analysed and (member.player.id == player_id if player_id else member.session.playing)
        ],
    )


def _of_player(window: MatchSnapshot, member: Member) -> answers.PlayerWindow:
    counts, statistics = {}, {}
    for source in SOURCES:
        if window.clocked or not source.needs_clock:
            extractor = window.features(source.extractor)
            statistics[source.name] = extractor.describe(member.session.index)
            counts[source.name] = {
                name: count
                for name, count in extractor.counts(member.session.index).items()
                if window.clocked or name.partition(":")[0] not in TIMED_GROUPS
            }
    return answers.PlayerWindow(
        player=member.player,
        played_s=round(window.played_s(member.session), 3) if window.clocked else None,
        counts={source: found for source, found in counts.items() if found},
        statistics={source: found for source, found in statistics.items() if found},
    )
