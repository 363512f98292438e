"""Forwards the old names until identity has moved to the new ones."""

from sidecar.features.input import Inputs

Handling = Inputs
