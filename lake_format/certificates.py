"""keys.json in the published zone. With it, a reader that trusts one key accepts versions that other writers signed."""

from collections.abc import Iterable, Sequence

import orjson

from lake_format.envelope import Envelope, PublicKey, SignatureError
from lake_format.errors import MissingObjectError
from lake_format.storage import Store

KEYS_FILE = "keys.json"
CERTIFICATE_TYPE = "application/vnd.training-data-lake.key"


def certificate_for(key: PublicKey) -> Envelope:
    """Whoever signs it vouches for the key."""
    return Envelope(CERTIFICATE_TYPE, key.raw)


def encode_certificates(certificates: Iterable[Envelope]) -> bytes:
    return b"[" + b",".join(one.to_json() for one in certificates) + b"]"


def decode_certificates(data: bytes) -> list[Envelope]:
    """A damaged list vouches for nobody."""
    try:
        found = [Envelope.parse(orjson.dumps(one)) for one in orjson.loads(data)]
    except (SignatureError, orjson.JSONDecodeError, TypeError):
        return []
    return [one for one in found if one.payload_type == CERTIFICATE_TYPE and len(one.payload) == 32]


def read_certificates(published: Store) -> list[Envelope]:
    try:
        return decode_certificates(published.read(KEYS_FILE))
    except MissingObjectError:
        return []


def vouched_for(trusted: Iterable[PublicKey], certificates: Sequence[Envelope]) -> list[PublicKey]:
    """The trusted keys, and all that they vouch for in any number of steps."""
    keys = list(trusted)
    for key in keys:
        for certificate in certificates:
            subject = PublicKey(certificate.payload)
            if subject not in keys and key.id in dict(certificate.signatures) and certificate.is_signed_by(key):
                keys.append(subject)
    return keys
