"""Quake III and the games built on it."""
