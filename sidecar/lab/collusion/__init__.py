"""Measures how well teams, pacts and feeding are found."""
