"""Erasing records from every zone, and keeping them from coming back."""
