"""Training runs and models, the answers to lineage questions, and OpenLineage events."""
