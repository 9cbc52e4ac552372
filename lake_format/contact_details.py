"""Email addresses and phone numbers in what goes into manifests, the history and events, which no erasure rewrites.

A training job has no recognizers, and a name is no running text, so these are two plain patterns.
"""

import re

_EMAIL = re.compile(
    r"(?<![\w.+%-])(?<!://)(?!git@)[\w.+%-]{1,64}(?:@|%40|\s?\[at\]\s?|\s?\(at\)\s?|_at_(?=[\w-]+\.(?:com|org|net|edu)\b))"
    r"(?!v?\d+\.\d|\d+x?\.)(?:[\w-]{1,63}\.){1,6}"
    r"(?!(?:png|jpe?g|jsonl?|ya?ml|txt|csv|ckpt|bin|pth?|safetensors|parquet|tar|gz|zip|log)\b(?!\.[a-z]))[^\W\d_]{2,24}(?![^\W\d_])",
    re.IGNORECASE,
)
_PHONE = re.compile(r"(?<![^\W_])\+[1-9](?:[ ().-]{0,2}\d){9,14}(?![\d.]\d)")


def without_contact_details(text: str) -> str:
    return _PHONE.sub("PHONE_NUMBER", _EMAIL.sub("EMAIL_ADDRESS", text))
