"""Trains and measures the skill model."""
