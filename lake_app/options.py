"""Options that commands share."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from lake_app.terminal import note
from lake_format.envelope import PublicKey
from lake_format.errors import DamagedError, SettingsError, StorageError
from lake_format.names import is_name

if TYPE_CHECKING:
    from lake_core.lake import Lake

# These work on a lake that is damaged or cannot be written. Any other first follows the erasures of other lakes.
_OF_THE_LAKE_AS_IT_IS = ("log", "repair", "verify")
# In a team, these go by the settings of record. The others use lake.yaml, or what a version has recorded.
_BY_THE_RECORD = (
    "approve", "disclose", "erase", "export", "gc", "held", "ingest", "reject", "report", "review", "set-aside",
    "status", "trace", "withdraw",
)  # fmt: skip
# These would cache or take in something. An identity that cannot write may run them, but for the options below.
_FOR_AUDITORS = (
    "browse", "disclose", "erase", "explain", "find", "gc", "held", "log", "overlap", "repair", "report", "reproduce",
    "review", "seen", "settings", "status", "trace", "verify",
)  # fmt: skip
_THAT_CHANGE_THE_LAKE = ("yes", "lift", "erase", "release")
# To these, a candidate that waits is a version.
_OF_CANDIDATES_TOO = ("browse", "diff", "explain", "find", "ledger", "overlap", "report", "show", "sql")

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), help="How many tasks run at once. Default: one per core."
)


def _public_key(context: click.Context, parameter: click.Parameter, pem: str | None) -> PublicKey | None:
    return None if pem is None else PublicKey.load(pem)


public_key_option = click.option(
    "--public-key",
    "key",
    metavar="PEM",
    callback=_public_key,
    help="The PEM file of the public key that signatures are checked against.",
)


def named_folder(folder: str | None) -> str | None:
    """The lake that --lake names, before the command or after it."""
    return folder or click.get_current_context().find_root().obj


def chosen_folder(folder: str | None) -> str:
    return named_folder(folder) or os.environ.get("LAKE_HOME") or "."


def open_lake(folder: str | None) -> "Lake":
    from lake_core.lake import Lake

    return Lake(chosen_folder(folder))


def with_lake(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --lake, and passes the opened lake as the first argument."""

    @click.option(
        "--lake", "lake_folder", metavar="DIR", help="The lake's folder. Default: LAKE_HOME, else the current folder."
    )
    @functools.wraps(function)
    def opened(lake_folder: str | None, **options: Any) -> Any:
        lake, name = open_lake(lake_folder), click.get_current_context().command.name
        if name in _FOR_AUDITORS and not any(map(options.get, _THAT_CHANGE_THE_LAKE)):
            lake.for_reading()
        if name not in _OF_THE_LAKE_AS_IT_IS and not lake.read_only and _is_behind_another_lake(lake):
            from lake_app.eraser import follow_other_lakes  # it loads the parsers

            follow_other_lakes(lake.reopened())
        if name in _BY_THE_RECORD:
            _follow_record(lake, or_else_lake_yaml=name == "erase")
        if name in _OF_CANDIDATES_TOO and _names_a_candidate(lake, options.values()):
            from lake_core.publishing.candidates import with_candidates

            lake = with_candidates(lake)
        return function(lake, **options)

    return opened


def _follow_record(lake: "Lake", *, or_else_lake_yaml: bool) -> None:
    try:
        lake.follow_record()
    except (DamagedError, SettingsError) as error:
        if not or_else_lake_yaml:
            raise
        note(f"warning: {error} An erasure must not wait for that, so this one goes by lake.yaml.")


def _names_a_candidate(lake: "Lake", values: Iterable[object]) -> bool:
    from lake_core.base.zones import review_key
    from lake_format.published import manifest_key

    refs = re.findall(r"([A-Za-z0-9][\w-]*)@([0-9]{1,9})", " ".join(map(str, values)), re.ASCII)
    versions = [(dataset, int(number)) for dataset, number in refs if is_name(dataset)]
    try:
        return any(
            not lake.zones.published.exists(manifest_key(*one)) and lake.zones.curated.exists(review_key(*one))
            for one in versions
        )
    except StorageError:  # a trainer may not see candidates
        return False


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
