"""A player's rating outside any match."""

from sidecar.analysis.skill import ModeKind, stored_rating
from sidecar.knowledge import Knowledge
from sidecar.messages import Player, Skill
from sidecar.pipeline.announcer import REVISIONS_PER_MATCH
from sidecar.play.ledgers import ACCOUNTS


def settled_skill(knowledge: Knowledge, player_id: str, game: str, kind: ModeKind) -> Skill:
    """As it stood after their last finished match. Someone unknown has no name, and a newcomer's rating."""
    account = knowledge.book(ACCOUNTS).get(player_id)
    rating = stored_rating(knowledge, player_id, game, kind)
    return Skill(
        player=Player(
            id=player_id, name=account.name if account else "", verified=player_id.startswith("a-")
        ),
        observed_s=rating.observed_s,
        rating=rating.rating,
        sigma=rating.sigma,
        tier=rating.tier,
        basis=list(rating.basis),
        game=game,
        mode_kind=kind,
        revision=(account.revision if account else 0) * REVISIONS_PER_MATCH,
        final=True,
    )
