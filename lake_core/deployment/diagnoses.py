"""What `lake doctor` finds."""

from collections.abc import Callable
from dataclasses import dataclass

from lake_format.errors import LakeError


@dataclass(frozen=True)
class Diagnosis:
    name: str
    ok: bool
    detail: str


def check(name: str, test: Callable[[], str]) -> Diagnosis:
    """`test` says what it saw, or raises what is wrong."""
    try:
        return Diagnosis(name, True, test())
    except LakeError as error:
        return Diagnosis(name, False, str(error))
