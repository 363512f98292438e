"""The secret key with which addresses are hashed."""

import secrets

from pydantic import SecretStr

from sidecar.errors import SidecarError
from sidecar.owner_token import access_folder, kept_secret
from sidecar.settings import AnalysisSettings, DatabaseUrl, Settings

_FOR_THIS_RUN = secrets.token_bytes(32)


def address_key(settings: AnalysisSettings) -> bytes | None:
    """None while addresses are off. A run that keeps nothing needs no lasting key."""
    if not settings.addresses:
        return None
    return settings.address_key.get_secret_value().encode() if settings.address_key else _FOR_THIS_RUN


def with_lasting_key(settings: Settings) -> AnalysisSettings:
    """For a run that keeps its hashes. Unless a key is set, it is the one in the access folder."""
    analysis = settings.analysis
    if not analysis.addresses or analysis.address_key:
        return analysis
    if isinstance(settings.state, DatabaseUrl):
        raise SidecarError(
            "analysis.addresses needs analysis.address_key with a database: give every daemon that shares it"
            " the same long random text, or after a move the text in the old state's access/address_key"
        )
    key = kept_secret(access_folder(settings) / "address_key", "the key for addresses")
    return analysis.model_copy(update={"address_key": SecretStr(key)})
