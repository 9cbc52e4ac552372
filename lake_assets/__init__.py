"""Dagster assets, checks and jobs."""
