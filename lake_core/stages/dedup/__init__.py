"""Exact and verified near deduplication."""
