"""The time, as records of events state it. No stage's output depends on it."""

from datetime import UTC, datetime


def now() -> str:
    """ISO 8601 in UTC, which sorts as text."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def seconds_since(moment: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
