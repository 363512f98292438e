"""Training and evaluation. The daemon imports none of it."""
