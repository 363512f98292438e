"""The clock, the match, who is in which slot, and the scoreboard."""
