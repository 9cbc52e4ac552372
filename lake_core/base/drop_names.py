"""Drops' names, and their order."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

from lake_format.errors import UsageError

# Files that come later under a landed drop's name form the drop `NAME~1`, then `NAME~2`.
_LATER = re.compile(r"(.*)~([0-9]+)", re.DOTALL)
_MOST_BYTES = 80


def split_name(name: str) -> tuple[str, int]:
    """The name that the drop was landed under, and how many landed under it before."""
    later = _LATER.fullmatch(name)
    return (later[1], int(later[2])) if later else (name, 0)


def join_name(base: str, sequence: int) -> str:
    return f"{base}~{sequence}" if sequence else base


def drop_order(name: str) -> tuple[list[str | int], str, int]:
    """Sorts by name with digit runs as numbers, and a drop's later parts just after it."""
    base, sequence = split_name(name)
    parts = re.split(r"([0-9]+)", base)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], base, sequence


def name_from_time(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).strftime("%Y%m%dT%H%M%S.%fZ")


def usable_name(name: str) -> str:
    """The nearest name that a drop can have."""
    printable = "".join(c if c.isprintable() and c not in "/\\~" else "_" for c in name).strip()
    return printable.encode()[:_MOST_BYTES].decode(errors="ignore").strip() if printable.strip(".") else "_"


def check_drop_name(name: str) -> str:
    if usable_name(name) != name:
        raise UsageError(
            f"{name!r} cannot name a drop. Use up to {_MOST_BYTES} bytes of printable text without `/`, `\\` or `~`, "
            f"such as {usable_name(name)!r}."
        )
    return name


def drop_folder(source: str, name: str) -> str:
    """Where, in the curated zone, everything about the drop's records lies."""
    return f"drops/{source}/{quote(name, safe='')}"
