"""Sliding windows over events, one module per family of features."""
