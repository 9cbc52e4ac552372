"""The kinds of personal data, and what stands in their place."""

from typing import NamedTuple

EMAIL = "EMAIL_ADDRESS"
PHONE = "PHONE_NUMBER"
CARD = "CREDIT_CARD"
IBAN = "IBAN_CODE"
SSN = "US_SSN"
IP = "IP_ADDRESS"
SECRET = "SECRET"
PERSON = "PERSON"
LOCATION = "LOCATION"

# Where two kinds claim the same stretch of text, the earlier one names it.
BUILT_IN = (SECRET, EMAIL, IBAN, CARD, SSN, IP, PHONE)
NAMES = (PERSON, LOCATION)


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


def placeholder(kind: str) -> str:
    return f"<{kind}>"
