"""Charts, as HTML and inline SVG that need no script and no `style` attribute. See static/pictures.css."""

from sidecar.console.web.pictures.alerts import evidence
from sidecar.console.web.pictures.likeness import habits
from sidecar.console.web.pictures.ratings import rating_history

__all__ = ["evidence", "habits", "rating_history"]
