"""Telling of the fields that records have and no setting takes."""

from collections.abc import Iterator, Mapping

_MOST_NAMED = 12


def counts_under(prefix: str, counts: Mapping[str, int]) -> dict[str, int]:
    return {key.removeprefix(prefix): count for key, count in sorted(counts.items()) if key.startswith(prefix)}


def unused_warning(place: str, unused: Mapping[str, int], advice: str) -> Iterator[str]:
    """`advice` follows that on `extra_fields`, and may name a field as `{example}`."""
    if not unused:
        return
    shown = [f"{f'`{name}`' if name else 'one named like data'} in {count:,}" for name, count in unused.items()]
    more = f" and {len(shown) - _MOST_NAMED} more" * (len(shown) > _MOST_NAMED)
    example = next(filter(None, unused), "NAME")
    yield (
        f"Records of {place} have text that is not used: {', '.join(shown[:_MOST_NAMED])}{more}. "
        f"`extra_fields: [{example}]` keeps it as metadata{advice.format(example=example)}"
    )
