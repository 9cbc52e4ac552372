"""Conversations: one form from any layout, and their tokens under a chat template."""
