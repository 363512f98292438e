"""What can be set, and where settings come from."""

from sidecar.settings.model import AnalysisSettings, Settings

__all__ = ["AnalysisSettings", "Settings"]
