"""Call of Duty's games_mp.log."""
