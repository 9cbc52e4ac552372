"""Committing and withdrawing versions, and what derives from a manifest."""
