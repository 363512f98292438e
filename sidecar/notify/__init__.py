"""Announces new alerts on Discord and to webhooks."""
