"""How good each player is: a rapid estimate at first sight, which match results then take over."""

from sidecar.analysis.skill.analysis import SkillAnalysis
from sidecar.analysis.skill.rating import ModeKind, Rating, mode_kind, stored_rating

__all__ = ["ModeKind", "Rating", "SkillAnalysis", "mode_kind", "stored_rating"]
