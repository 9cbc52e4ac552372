"""Finding personal data in a column: the scan proposes windows, and the recognizers decide."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.pii import Finding, in_bytes
from lake_core.runtime.buffers import as_buffers
from lake_core.stages.privacy import percent, scan
from lake_core.stages.privacy.gates import Gate, open_gates
from lake_core.stages.privacy.lookalikes import fold
from lake_core.stages.privacy.recognizers import (
    accounts,
    addresses,
    archived_emails,
    config_files,
    credentials,
    emails,
    national_ids,
    password_hashes,
    personal_details,
    phone_cues,
    phones,
    secrets,
    tables,
)
from lake_core.stages.privacy.recognizers.other_codes import is_another_code
from lake_core.stages.privacy.scan import Marker

# By row, in bytes from the start of the row's value.
Findings = dict[int, list[Finding]]
Windows = Callable[[pa.Array], scan.Integers]
Recognizer = Callable[[str, int, int], Iterable[Finding]]

_RECOGNIZERS: dict[int, tuple[Recognizer, ...]] = {
    scan.EMAIL: (emails.find_emails,),
    scan.SECRET: (secrets.find_secrets, credentials.find_tokens, password_hashes.find_hashes),
    scan.KEY: (secrets.find_private_keys, credentials.find_putty_keys),
    scan.NUMBER: (phones.find_phones, phone_cues.find_phones),
    scan.LONG_NUMBER: (accounts.find_cards, accounts.find_ssns, phones.find_phones, phone_cues.find_phones),
    scan.ADDRESS: (addresses.find_addresses,),
    scan.IBAN: (accounts.find_ibans,),
    scan.NAMED: (credentials.find_named, config_files.find_passwords, config_files.find_in_statements),
    scan.CUED: (national_ids.find_national_ids,),
    scan.ARCHIVED: (archived_emails.find_archived_emails,),
    scan.ACCOUNT: (password_hashes.find_in_account_files,),
    scan.DETAIL: (personal_details.find_details,),
    scan.TABLE: (tables.find_in_tables,),
    scan.SQL: (tables.find_in_sql, tables.find_in_html),
}
GATES: dict[Recognizer, Gate] = {
    phones.find_phones: (phones.GATE,),
    phone_cues.find_phones: (phone_cues.GATE,),
    accounts.find_cards: accounts.CARD_GATE,
    accounts.find_ssns: (accounts.SSN_GATE,),
    addresses.find_addresses: (addresses.GATE,),
    config_files.find_in_statements: (config_files.STATEMENT_GATE,),
}

_TO_THE_END = 1 << 30
_MARKERS = (
    *(Marker(f"at{pad}{right}", scan.EMAIL, before=2) for right in "]}" for pad in ("", " ")),
    *(
        Marker(f"{left}{pad}at{tail}{right}", scan.EMAIL)
        for left, right in ("()", "<>")
        for pad in ("", " ")
        for tail in ("", " ")
    ),
    *(Marker(word, scan.EMAIL) for word in ("_at_", "（at）", "［at］", "（ａｔ）", "&#64;", "&#064;", "&#x40;")),
    *(Marker(f" at {provider}", scan.EMAIL) for provider in emails.PROVIDERS),
    *(Marker(word, scan.EMAIL, before=160) for word in (" dot ", "_dot_", "#46;", "#046;", ". ]", ". )", ". >")),
    *(Marker(f"{left}{pad}dot", scan.EMAIL, before=160) for left in "[(<" for pad in ("", " ")),
    *(Marker(word, scan.EMAIL, before=160) for word in ("[.]", "(.)", "<.>", " .]", " .)", " .>")),
    *(Marker(start, scan.SECRET, followed_by=scan.TOKEN) for starts in secrets.TOKENS for start in starts),
    *(Marker(scheme.strip(), scan.SECRET, after=1) for scheme in secrets.SCHEMES),
    *(Marker(name, scan.SECRET, before=8, after=6, followed_by=scan.ASSIGNMENT) for name in secrets.NAMES),
    *(Marker(field, scan.SECRET, before=1) for field in secrets.URL_FIELDS),
    *(
        Marker(secrets.KEY_HEADER + end, scan.KEY, before=40, after=4 * secrets.KEY_LENGTH)
        for end in ("--", " --", " block")
    ),
    Marker("static key v1--", scan.KEY, before=40, after=secrets.KEY_LENGTH),
    Marker("private-lines:", scan.KEY, after=secrets.KEY_LENGTH),
    *(Marker(start, scan.SECRET, followed_by=scan.TOKEN) for starts in credentials.TOKENS for start in starts),
    *(Marker(start, scan.SECRET, followed_by=scan.HASH) for starts in password_hashes.HASHES for start in starts),
    *(Marker(stem, scan.NAMED, followed_by=scan.VALUE) for stem in credentials.STEMS if stem not in config_files.STEMS),
    *(Marker(stem, scan.NAMED, followed_by=scan.WORD) for stem in config_files.STEMS),
    *(Marker(lead, scan.NAMED, before=140) for lead in credentials.LEADS + config_files.LEADS),
    *(Marker(spelling, scan.CUED, followed_by=scan.DIGITS) for spelling in national_ids.spellings()),
    *(Marker(spelling, scan.DETAIL, followed_by=scan.FIGURES) for spelling in personal_details.spellings()),
    *(Marker(f"{left}at{right}", scan.ARCHIVED, followed_by=scan.HOST) for left in " \xa0" for right in " \xa0"),
    *(Marker(word, scan.TABLE, followed_by=scan.ROWS) for word in tables.HEADINGS),
    *(Marker(words, scan.SQL, before=4200, after=_TO_THE_END) for words in tables.STATEMENTS),
)

# A count or a time, in seconds or milliseconds, is personal only beside a cue.
_JSON_COUNT = r'": ?(?:\d{7,11}|1[0-7]\d{11})[,}]'
_CUED_WORDS = (re.escape(cue).replace("\\ ", " ") for cue in (*national_ids.spellings(), *personal_details.spellings()))
_JSON_CUES = "|".join([phones.ANY_CUE.pattern, phone_cues.ANY_CUE, "ssn|ss ?#|itin|soc", *_CUED_WORDS])
_ENCODING_DEPTH = 3  # a link inside a redirect inside a tracker


def compile_scan() -> None:
    candidates(pa.array([""]))


def candidates(values: pa.Array) -> scan.Integers:
    return scan.scan(*as_buffers(values), scan.make_tables(_MARKERS))


def whole_texts(values: pa.Array) -> scan.Integers:
    """Every text as a candidate of every family: the slow reference for `candidates`."""
    _, offsets = as_buffers(values)
    families = set(range(scan.FAMILIES)) - {scan.NUMBER}
    bounds = enumerate(pairwise(offsets))
    return np.array([(row, family, start, start, end, end) for row, (start, end) in bounds for family in families])


def suspect_json(values: pa.Array) -> list[int]:
    """The rows whose JSON text is worth taking apart. Two of its escapes can hide a candidate from the scan."""
    escaped = pc.indices_nonzero(pc.match_substring_regex(values, r"\\[u/]").fill_null(False))
    plain = pc.replace_substring_regex(values, _JSON_COUNT, '":0,')
    if not plain.equals(values):  # the cues are slow to compile
        plain = pc.if_else(pc.match_substring_regex(values, _JSON_CUES, ignore_case=True), values, plain)
    return sorted({*candidates(plain)[:, 0].tolist(), *escaped.to_pylist()})


def find_built_in(
    values: pa.Array,
    windows: Windows = candidates,
    clean: set[tuple[int, int, int, bytes]] | None = None,
    depth: int = _ENCODING_DEPTH,
) -> Findings:
    """`clean` gathers the windows that held nothing, so that the next round of redaction need not read them again."""
    clean = set() if clean is None else clean
    data, offsets = as_buffers(values)
    view = data.data
    found: Findings = defaultdict(list)
    encoded: list[tuple[int, int, bytes]] = []
    proposed = windows(values)
    gates = {family: [GATES.get(find, ()) for find in own] for family, own in _RECOGNIZERS.items()}
    passed = np.full(len(proposed), -1) if windows is whole_texts else open_gates(values, proposed, gates)
    for row, family, low, start, end, high, bits in np.column_stack([proposed, passed])[passed != 0].tolist():
        if family == scan.ENCODED:
            encoded += [(row, start + at - offsets[row], word) for at, word in percent.encoded_words(view[start:end])]
            continue
        content = view[low:high].tobytes()
        if (window := (family, start - low, end - low, content)) in clean:
            continue
        text = _decode(content)
        folded = fold(text)
        if len(text) == high - low:
            start, end = start - low, end - low
        else:
            start, end = len(_decode(view[low:start])), len(text) - len(_decode(view[end:high]))
        wanted = [find for bit, find in enumerate(_RECOGNIZERS.get(family, ())) if bits >> bit & 1]
        findings = [one for find in wanted for one in find(folded, start, end) if not is_another_code(folded, one)]
        if findings:
            found[row] += in_bytes(text, findings, low - int(offsets[row]))
        else:
            clean.add(window)
    if encoded and depth:
        decoded = pa.array([percent.decode(word) for _, _, word in encoded], pa.binary())
        for index, findings in find_built_in(decoded, windows, clean, depth - 1).items():
            row, at, word = encoded[index]
            places = percent.places(word)
            found[row] += [
                Finding(int(at) + places[start], int(at) + places[end], kind) for start, end, kind in findings
            ]
    return found


def find_pattern(values: pa.Array, kind: str, pattern: str) -> Findings:
    """The matches of a user's pattern. RE2 marks them off with two bytes that UTF-8 never uses."""
    rows = pc.indices_nonzero(pc.match_substring_regex(values, pattern).fill_null(False))
    marked = pc.replace_substring_regex(values.take(rows), pattern, b"\xfe\\0\xff").view(pa.binary())
    return {row: list(_marked(text, kind)) for row, text in zip(rows.to_pylist(), marked.to_pylist(), strict=True)}


def _marked(text: bytes, kind: str) -> Iterator[Finding]:
    for earlier, match in enumerate(re.finditer(b"\xfe[^\xff]*\xff", text)):
        if len(match[0]) > 2:
            yield Finding(match.start() - 2 * earlier, match.end() - 2 * earlier - 2, kind)


def _decode(data: bytes | memoryview) -> str:
    return str(data, "utf-8", "surrogateescape")  # Percent escapes can spell any bytes.
