"""Features in, messages out. Each analysis follows `protocol.Analysis`."""
