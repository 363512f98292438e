"""Who is on whose side, inferred from who fights whom."""
