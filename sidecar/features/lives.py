"""Forwards the old names until identity has moved to the new ones."""

from sidecar.features.items import Items

Lives, TIMED_GROUPS = Items, Items.TIMED_GROUPS
