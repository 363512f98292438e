"""Measures how well players are recognised, for `sidecar evaluate identity`."""
