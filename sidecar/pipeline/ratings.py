"""A player's rating outside any match."""

from sidecar.analysis.skill import ModeKind, stored_rating
from sidecar.knowledge import Knowledge
from sidecar.messages import Player, Skill
from sidecar.pipeline.announcer import REVISIONS_PER_MATCH
from sidecar.play.ledgers import ACCOUNTS


def settled_skill(
    knowledge: Knowledge, player_id: str, game: str, kind: ModeKind, date: float | None = None
) -> Skill:
    """After their last finished match and, with a `date`, their time away since.

    Someone unknown has no name, and a newcomer's rating.
    """
    account = knowledge.book(ACCOUNTS).get(player_id)
    player = Player(id=player_id, name=account.name if account else "", verified=player_id.startswith("a-"))
    skill = stored_rating(knowledge, player_id, game, kind, date).message(player, game, kind)
    skill.revision, skill.final = (account.revision if account else 0) * REVISIONS_PER_MATCH, True
    return skill
