"""Where the state is kept."""

from pathlib import Path
from typing import TypeAlias

from sidecar.settings.database_url import DatabaseUrl
from sidecar.settings.loader import default_state_dir
from sidecar.settings.model import Settings

__all__ = ["DatabaseUrl", "State", "local_folder", "state_of"]

State: TypeAlias = Path | DatabaseUrl


def state_of(settings: Settings) -> State:
    """Where the store is."""
    return settings.state or default_state_dir()


def local_folder(settings: Settings) -> Path:
    """The folder that holds `journals/`."""
    if settings.journals:
        return settings.journals
    state = state_of(settings)
    return state if isinstance(state, Path) else default_state_dir() / "databases" / state.folder_name()
