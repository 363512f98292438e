"""The account that is being asked about."""

from dataclasses import dataclass

from sidecar.analysis.identity.gallery import Probe
from sidecar.analysis.identity.profiles import FeatureVector, Profile
from sidecar.match.accounts import Member


@dataclass(frozen=True, slots=True)
class Subject:
    """A member, their earlier matches, and this one by view."""

    member: Member
    past: Profile | None
    latest: dict[str, FeatureVector]

    def evidence(self, view: str) -> Probe:
        return self.past.views.get(view) if self.past else None, self.latest.get(view)

    @property
    def matches(self) -> int:
        return (self.past.matches if self.past else 0) + bool(self.latest)

    @property
    def due_a_guess(self) -> bool:
        """Anyone in a fight is, though with no evidence the guess is only who usually plays here."""
        return bool(self.matches) or self.member.session.fought
