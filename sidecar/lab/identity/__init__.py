"""Measures how well players are recognised, and fits the shipped identity model."""
