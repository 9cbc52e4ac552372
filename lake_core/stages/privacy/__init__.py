"""Finding and redacting personal data and secrets."""
