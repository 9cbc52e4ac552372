"""Replacing findings with placeholders, again and again until nothing more is found."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import lru_cache
from urllib.parse import unquote

import pyarrow as pa

from lake_core.base.pii import BUILT_IN, EMAIL, NAMES, Finding, placeholder
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy import answers, json_text
from lake_core.stages.privacy.finder import Findings, compile_scan, find_built_in, find_pattern, suspect_json
from lake_core.stages.privacy.lookalikes import fold
from lake_core.stages.privacy.names import NameModel
from lake_core.stages.privacy.own_recognizers import OwnRecognizer
from lake_core.stages.privacy.stand_ins import Replacements, is_stand_in

# A replacement can uncover a neighbour, by making a word boundary or by bringing a cue word within reach.
# Real text settles in two or three rounds, and a document that does not settle is held back.
MAX_ROUNDS = 12

# By row, for the rows that changed: the new value and the count of each kind.
Redacted = dict[int, tuple[bytes, Counter[str]]]


class Redactor:
    """Redacts columns under one source's settings. Redacting its output again, names apart, changes nothing."""

    def __init__(
        self,
        pii: PiiSettings,
        names: NameModel | None,
        recognizers: Sequence[OwnRecognizer] = (),
        *,
        code: bool = False,
    ) -> None:
        """`code` says that all texts are source files."""
        self._code = code
        self._kept_fields = pii.keep_fields
        self._kept_kinds = pii.kept_kinds
        self._patterns = pii.patterns
        self._names = names
        self._recognizers = recognizers
        self._reads_all = bool(pii.patterns or names or recognizers)  # and not only what the scan marks
        self._clean: set[tuple[int, int, int, bytes]] = set()
        self._allowed = _allow_list(pii.allow)
        self._rank = {kind: rank for rank, kind in enumerate(pii.kinds)}
        self._placeholders = re.compile("|".join(map(placeholder, pii.kinds + NAMES)).encode())

    def warm_up(self) -> None:
        compile_scan()
        for recognizer in self._recognizers:
            recognizer.find(["a"])
        if self._names:
            self._names.find([])

    def redact_text(
        self, values: pa.Array, *, prose: bool, code: Container[int] = (), is_data: bool = False
    ) -> Redacted:
        """`prose` says whether a model for names, if there is one, should read them. `code` has rows that are code."""

        def once(texts: pa.Array, rows: Sequence[int], first: bool) -> Redacted:
            redacted = {}
            for index, findings in self._find(texts, range(len(texts)) if first and prose else (), {}).items():
                value = texts[index].as_buffer().to_pybytes()
                if joined := self._joined(value, findings, 0):
                    replacements = Replacements(value, is_code=self._code or rows[index] in code, is_data=is_data)
                    redacted[index] = _replace(value, joined, 0, replacements)
            return redacted

        return _settle(values, once)

    def redact_json(self, values: pa.Array, *, is_data: bool = False) -> Redacted:
        """`is_data` says that the values are records' fields, and no conversations."""
        return _settle(values, lambda texts, _, first: self._redact_json(texts, first, is_data))

    def findings(self, text: str) -> list[Finding]:
        """What the first round replaces, in bytes."""
        return self._joined(text.encode(), self._find(pa.array([text], pa.string()), [0], {}).get(0, ()), 0)

    def _redact_json(self, values: pa.Array, first: bool, is_data: bool) -> Redacted:
        rows = range(len(values)) if self._reads_all else suspect_json(values)
        kept = self._kept_fields if is_data else ()
        places = [
            (row, index, leaf)
            for row in rows
            for index, leaf in enumerate(json_text.leaves(values[row].as_py()) if values[row].is_valid else ())
            if not (kept and leaf.is_within(kept))
        ]
        leaves = [leaf for _, _, leaf in places]
        strings = [leaf.context + leaf.value for leaf in leaves]
        skip = {number: len(leaf.context.encode()) for number, leaf in enumerate(leaves)}
        prose = [n for n, leaf in enumerate(leaves) if leaf.key not in (None, "role")] if first and self._names else []
        changes: dict[int, dict[int, str]] = defaultdict(dict)
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for number, findings in self._find(pa.array(strings, pa.string()), prose, skip).items():
            (row, index, leaf), value = places[number], strings[number].encode()
            joined = self._joined(value, findings, skip[number])
            if is_data and answers.is_answer(leaf):
                joined = [one for one in joined if value[one.start : one.end] not in answers.NOBODYS]
            if joined:
                value, found = _replace(value, joined, skip[number], Replacements(value, is_data=is_data))
                changes[row][index] = value.decode()
                counts[row].update(found)
        return {row: (json_text.rewrite(values[row].as_py(), changes[row]).encode(), counts[row]) for row in changes}

    def _find(self, values: pa.Array, prose: Sequence[int], skip: Mapping[int, int]) -> Findings:
        """The first `skip[row]` bytes of a value are context."""
        binary = values.view(pa.binary())
        found = find_built_in(values, clean=self._clean)
        extra: list[tuple[int, list[Finding]]] = []
        if self._reads_all:
            bare = [value and value[skip.get(row, 0) :] for row, value in enumerate(binary.to_pylist())]
            for kind, pattern in self._patterns.items():
                extra += find_pattern(pa.array(bare, pa.binary()).view(pa.string()), kind, pattern).items()
            for recognizer in self._recognizers:
                rows = [row for row, value in enumerate(bare) if value]
                extra += zip(rows, recognizer.find([bare[row].decode() for row in rows]), strict=True)
            if self._names:
                rows = [row for row in prose if bare[row]]
                extra += zip(rows, self._names.find([bare[row].decode() for row in rows]), strict=True)
        for row, findings in extra:
            shift = skip.get(row, 0)
            found.setdefault(row, []).extend(Finding(start + shift, end + shift, kind) for start, end, kind in findings)
        return found

    def _joined(self, value: bytes, findings: Iterable[Finding], first: int) -> list[Finding]:
        """Those that are to be replaced. Findings that overlap become one, of the kind that starts first."""
        joined: list[Finding] = []
        done, allowed_until, kept = first, 0, None
        for start, end, kind in sorted(findings, key=lambda found: (found.start, -found.end, self._rank[found.kind])):
            if end <= max(done, allowed_until) or self._within_placeholder(value, start, end):
                continue
            # A kept number may have another kind's shape too, but what lies within a kept value is screened.
            if kind in self._kept_kinds or (kind in BUILT_IN and kept == (start, end)):
                kept = start, end
                continue
            found = value[start:end].decode(errors="replace")
            if (self._allowed and self._is_allowed(found, kind)) or is_stand_in(found, kind):
                allowed_until = end
            elif start >= done or not joined:
                done = end
                joined.append(Finding(max(start, first), done, kind))
            else:
                done = end
                joined[-1] = joined[-1]._replace(end=done)
        return joined

    def _within_placeholder(self, value: bytes, start: int, end: int) -> bool:
        opening = value.rfind(b"<", max(0, start - 42), start + 1)
        known = self._placeholders.match(value, opening) if opening >= 0 else None
        return known is not None and end <= known.end()

    def _is_allowed(self, found: str, kind: str) -> bool:
        found = fold(unquote(found))
        domain = "@" + found.rpartition("@")[2].casefold()
        return _comparable(found) in self._allowed or (kind == EMAIL and domain in self._allowed)


def _replace(
    value: bytes, findings: Sequence[Finding], done: int, replacements: Replacements
) -> tuple[bytes, Counter[str]]:
    """The first `done` bytes are left out of the result."""
    pieces = []
    for start, end, kind in findings:
        pieces += [value[done:start], replacements.of(start, end, kind)]
        done = end
    return b"".join([*pieces, value[done:]]), Counter(one.kind for one in findings)


def _settle(values: pa.Array, once: Callable[[pa.Array, Sequence[int], bool], Redacted]) -> Redacted:
    """`once` does a round. It gets some values, their rows, and whether it is the first."""
    settled = latest = once(values, range(len(values)), True)
    for _ in range(MAX_ROUNDS):
        if not latest:
            return settled
        rows = list(latest)
        again = once(pa.array([latest[row][0] for row in rows], pa.binary()).view(pa.string()), rows, False)
        latest = {rows[index]: (value, settled[rows[index]][1] + found) for index, (value, found) in again.items()}
        settled = settled | latest
    raise RuntimeError("redaction did not settle")


@lru_cache(maxsize=16)
def _allow_list(values: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(_comparable, values))


def _comparable(value: str) -> str:
    """Case never matters, and neither does the way a number is grouped, except in an address."""
    value = value.strip().casefold()
    if re.search(r"[@:]|^(?:\d{1,3}\.){3}\d{1,3}$", value):
        return value
    return re.sub(r"[\s()+./\u2010-\u2015-]", "", value)
