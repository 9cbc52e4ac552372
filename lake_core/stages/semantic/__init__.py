"""Embeddings, and dedup by them."""
