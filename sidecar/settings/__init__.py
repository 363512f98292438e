"""What can be set, and where settings come from."""

from sidecar.settings.loader import default_state_dir, load_settings
from sidecar.settings.model import (
    AnalysisSettings,
    ConsoleSettings,
    HookSettings,
    RetentionSettings,
    Settings,
)

__all__ = [
    "AnalysisSettings",
    "ConsoleSettings",
    "HookSettings",
    "RetentionSettings",
    "Settings",
    "default_state_dir",
    "load_settings",
]
