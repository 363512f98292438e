"""Where the state is kept."""

from pathlib import Path
from typing import TypeAlias
from urllib.parse import urlsplit

from pydantic import SecretStr

from sidecar.settings.loader import default_state_dir
from sidecar.settings.model import Settings


class DatabaseUrl(SecretStr):
    """`postgresql://...`. As text it names the host and the database, and never the password."""

    def __str__(self) -> str:
        parts = urlsplit(self.get_secret_value())
        return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"


State: TypeAlias = Path | DatabaseUrl


def state_of(settings: Settings) -> Path:
    """Where the store is."""
    return settings.state or default_state_dir()


def local_folder(settings: Settings) -> Path:
    """The folder that holds `journals/`."""
    return settings.state or default_state_dir()
