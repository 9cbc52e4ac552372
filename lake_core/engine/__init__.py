"""Engines run chunks of work: on a pool of local processes, or on a Ray cluster."""
