"""Follows a match: its clock, who holds each slot, each player's session, and whose account that is."""
