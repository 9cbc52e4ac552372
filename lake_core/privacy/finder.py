"""Finding personal data in a column, as byte offsets by row."""

import re

import pyarrow as pa

from lake_core.privacy.kinds import EMAIL, Finding


def load_recognizers() -> None:
    pass


def suspect_json(values: pa.Array) -> list[int]:
    return list(range(len(values)))


def find_built_in(values: pa.Array) -> dict[int, list[Finding]]:
    return find_pattern(values, EMAIL, r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")


def find_pattern(values: pa.Array, kind: str, pattern: str) -> dict[int, list[Finding]]:
    texts = enumerate(values.view(pa.binary()).to_pylist())
    return {row: [Finding(*m.span(), kind) for m in re.finditer(pattern.encode(), text)] for row, text in texts if text}
