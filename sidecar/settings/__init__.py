"""What can be set, and where settings come from."""

from sidecar.settings.loader import default_state_dir, load_settings
from sidecar.settings.model import AnalysisSettings, Settings

__all__ = ["AnalysisSettings", "Settings", "default_state_dir", "load_settings"]
