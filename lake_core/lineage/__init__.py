"""Training runs and models, and the answers to lineage questions."""
