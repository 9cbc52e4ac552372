"""Options that commands share."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
workers_option = click.option("--workers", type=click.IntRange(min=1), help="Default: one per core.")


def chosen_folder(folder: str | None) -> str | None:
    """The lake that --lake names, before the command or after it."""
    return folder or click.get_current_context().find_root().obj


def with_lake(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --lake, and passes the opened lake as the first argument."""

    @click.option("--lake", "lake_folder", metavar="DIR", help="Default: LAKE_HOME, else the current folder.")
    @functools.wraps(function)
    def opened(lake_folder: str | None, **options: Any) -> Any:
        from lake_core.lake import Lake

        return function(Lake(chosen_folder(lake_folder) or os.environ.get("LAKE_HOME") or "."), **options)

    return opened
