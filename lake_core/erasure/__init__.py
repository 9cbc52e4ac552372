"""Erasing records from every zone, and keeping them from coming back. Start at `steps.py`."""
