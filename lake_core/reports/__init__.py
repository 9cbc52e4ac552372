"""A version for people to look at: its card, its plots and its HTML report. They hold statistics, never text."""
