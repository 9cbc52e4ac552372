"""Drops: landing them in the raw zone, from the inbox or from anywhere, and cutting them into units."""
