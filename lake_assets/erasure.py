"""The job that carries out an erasure."""

import dagster as dg


def erasure_definitions() -> dg.Definitions:
    return dg.Definitions()
