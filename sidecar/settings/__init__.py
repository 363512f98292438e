"""What can be set, and where settings come from."""

from sidecar.settings.loader import default_state_dir, load_settings
from sidecar.settings.model import (
    AnalysisSettings,
    ConsoleSettings,
    HookSettings,
    MetricsSettings,
    RetentionSettings,
    Settings,
    TlsSettings,
)
from sidecar.settings.places import DatabaseUrl, State, local_folder, state_of

__all__ = [
    "AnalysisSettings",
    "ConsoleSettings",
    "DatabaseUrl",
    "HookSettings",
    "MetricsSettings",
    "RetentionSettings",
    "Settings",
    "State",
    "TlsSettings",
    "default_state_dir",
    "load_settings",
    "local_folder",
    "state_of",
]
