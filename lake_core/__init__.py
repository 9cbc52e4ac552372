"""The work of the lake, with no orchestrator in it."""
