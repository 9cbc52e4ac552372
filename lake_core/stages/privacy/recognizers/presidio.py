"""Presidio's pattern recognizers.

Importing Presidio imports spaCy, and torch where that is installed, which takes seconds. So a worker does it at its
first candidate for a card, an IBAN, an id number or an IPv6 address.
"""

from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def recognizer(name: str) -> Any:
    from presidio_analyzer import predefined_recognizers

    return getattr(predefined_recognizers, name)()


def checked_pattern(kind: str, pattern: str, is_valid: Callable[[str], bool]) -> Any:
    """A recognizer whose matches count only if they are valid."""
    from presidio_analyzer import Pattern, PatternRecognizer

    class Checked(PatternRecognizer):
        def validate_result(self, pattern_text: str) -> bool:
            return is_valid(pattern_text)

    return Checked(kind, patterns=[Pattern(kind, pattern, 0.5)])
