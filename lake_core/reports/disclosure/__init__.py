"""Drafts of what laws and catalogues ask to be told about training data."""
