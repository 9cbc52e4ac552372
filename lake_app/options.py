"""Options that commands share."""

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from lake_format.envelope import PublicKey
from lake_format.errors import StorageError

if TYPE_CHECKING:
    from lake_core.lake import Lake

# These work on a lake that is damaged or cannot be written. Any other first follows the erasures of other lakes.
_OF_THE_LAKE_AS_IT_IS = ("key", "log", "repair", "verify")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
workers_option = click.option("--workers", type=click.IntRange(min=1), help="Default: one per core.")


def _public_key(context: click.Context, parameter: click.Parameter, pem: str | None) -> PublicKey | None:
    return None if pem is None else PublicKey.load(pem)


public_key_option = click.option(
    "--public-key", "key", metavar="PEM", callback=_public_key, help="The file of the public key to trust."
)


def chosen_folder(folder: str | None) -> str | None:
    """The lake that --lake names, before the command or after it."""
    return folder or click.get_current_context().find_root().obj


def open_lake(folder: str | None) -> "Lake":
    from lake_core.lake import Lake

    return Lake(chosen_folder(folder) or os.environ.get("LAKE_HOME") or ".")


def with_lake(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --lake, and passes the opened lake as the first argument."""

    @click.option("--lake", "lake_folder", metavar="DIR", help="Default: LAKE_HOME, else the current folder.")
    @functools.wraps(function)
    def opened(lake_folder: str | None, **options: Any) -> Any:
        lake = open_lake(lake_folder)
        if click.get_current_context().command.name not in _OF_THE_LAKE_AS_IT_IS and _is_behind_another_lake(lake):
            from lake_app.eraser import follow_other_lakes  # it loads the parsers

            follow_other_lakes(lake)
        return function(lake, **options)

    return opened


def _is_behind_another_lake(lake: "Lake") -> bool:
    from lake_core.base.zones import FOLLOWED
    from lake_core.lake import impatient

    try:
        if not impatient(lake.zones.curated).exists(FOLLOWED):
            return False
    except StorageError:  # a trainer has no access, and the reader refuses by itself
        return False
    from lake_core.erasure.upstream import is_behind

    return is_behind(lake)
