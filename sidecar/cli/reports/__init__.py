"""What the commands print or write for people to read."""
