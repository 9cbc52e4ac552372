"""The kinds of personal data, and what stands in their place."""

from collections.abc import Sequence
from typing import NamedTuple

EMAIL = "EMAIL_ADDRESS"
PHONE = "PHONE_NUMBER"
CARD = "CREDIT_CARD"
IBAN = "IBAN_CODE"
SSN = "US_SSN"
NATIONAL_ID = "NATIONAL_ID"
PASSPORT = "PASSPORT_NUMBER"
BIRTH_DATE = "DATE_OF_BIRTH"
IP = "IP_ADDRESS"
SECRET = "SECRET"
PERSON = "PERSON"
LOCATION = "LOCATION"
FACE = "FACE"  # in a picture
# Counted like kinds, so that the ledger shows which pictures have lost much.
MOSTLY_BLURRED, UNSCREENED_FRAMES = "MOSTLY_BLURRED", "UNSCREENED_FRAMES"

# Where two kinds claim the same stretch of text, the earlier one names it.
BUILT_IN = (SECRET, EMAIL, IBAN, NATIONAL_ID, PASSPORT, BIRTH_DATE, CARD, SSN, IP, PHONE)
NAMES = (PERSON, LOCATION)


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


def placeholder(kind: str) -> str:
    return f"<{kind}>"


def in_bytes(text: str, findings: Sequence[Finding], shift: int = 0) -> list[Finding]:
    """Findings counted in characters of `text`, counted in its UTF-8 bytes from `shift` instead."""
    if text.isascii():
        return [Finding(start + shift, end + shift, kind) for start, end, kind in findings]
    places, done = {}, 0
    for place in sorted({place for finding in findings for place in finding[:2]}):
        shift += len(text[done:place].encode(errors="surrogateescape"))
        places[place], done = shift, place
    return [Finding(places[start], places[end], kind) for start, end, kind in findings]
