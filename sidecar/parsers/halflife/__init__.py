"""The Half-Life log standard, of GoldSrc and Source games."""
