"""The analyses that the product runs, and all that they keep."""

from collections.abc import Callable
from typing import Any

from sidecar.analysis.collusion import CollusionAnalysis
from sidecar.analysis.identity import IdentityAnalysis
from sidecar.analysis.protocol import Analysis
from sidecar.analysis.skill import SkillAnalysis
from sidecar.play.ledgers import ACCOUNTS, RENAMES, SHARED_ACCOUNTS
from sidecar.records import Ledger
from sidecar.settings import AnalysisSettings

_ANALYSES: dict[str, Callable[[AnalysisSettings], Analysis]] = {
    "identity": IdentityAnalysis,
    "collusion": CollusionAnalysis,
    "skill": SkillAnalysis,
}

LEDGERS: tuple[Ledger[Any, Any], ...] = (
    ACCOUNTS,
    RENAMES,
    SHARED_ACCOUNTS,
    *(ledger for make in _ANALYSES.values() for ledger in make(AnalysisSettings()).ledgers),
)
"""Those of a disabled analysis too: what it stored must still be erased with the rest."""


def enabled_analyses(settings: AnalysisSettings) -> list[Analysis]:
    return [make(settings) for name, make in _ANALYSES.items() if name in settings.enabled]
