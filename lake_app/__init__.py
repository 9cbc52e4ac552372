"""Entry points: the `lake` command and the Dagster definitions."""
