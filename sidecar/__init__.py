"""Reads a game server's log and publishes identity, team and skill estimates over MQTT."""
