"""Erasing, masking, expiring and exporting what is known about a player."""
