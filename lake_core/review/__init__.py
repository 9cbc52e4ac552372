"""Seeing what settings do to documents: previews, searching by words, and the browser."""
