"""Charts, as HTML and inline SVG that need no script and no `style` attribute. See static/pictures.css."""

from sidecar.console.web.charts.alerts import evidence
from sidecar.console.web.charts.likeness import habits
from sidecar.console.web.charts.ratings import rating_history

__all__ = ["evidence", "habits", "rating_history"]
