"""Stages that judge a document's language and quality."""
