"""What `--containing` looks for: a phone number, an email address or some words, however they are written.

One automaton finds the keys of all patterns among a text's bare letters. Only then is a regular expression tried.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, product

import regex
from ahocorasick_rs import BytesAhoCorasick, Implementation

from lake_core.erasure.selectors import Selector, folded
from lake_core.erasure.text.spelling import letters, plain
from lake_core.erasure.variants import without_middle_names

# Scripts without spaces have no edges of words, and Korean joins particles to a name.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u30fc"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"{_LETTER}+|[{_UNSPACED}]", regex.V1)
_IS_LETTER = regex.compile(_LETTER, regex.V1).fullmatch
_EMAIL = re.compile(r"(?:mailto:)?<?([\w.+'%-]+)@([\w-]+(?:\.[\w-]+)+)>?")
_PHONE = re.compile(r"(?:tel:)?(\(?\+?[\d ()./-]+)")
_AT = r"(?:\s?@\s?|\s?[\[({<]\s?(?:at|@)\s?[\])}>]\s?|[\s_-]+at[\s_-]+)"
_DOT = r"(?:\.|\s\.\s|\s?[\[({<]\s?(?:dot|\.)\s?[\])}>]\s?|[\s_-]+dot[\s_-]+)"
_BETWEEN_DIGITS = r"[\s()./-]{0,3}"
# Spaces, the joints of slugs and paths, Markdown's marks, the quoting of a mail, or none in CamelCase and handles.
_BETWEEN_WORDS = r"(?:[*_\"']*\s[\s>]*[*_\"']*|[-_+./]{1,2}|(?-i:(?<=[a-z])(?=[A-Z]))|(?<=[@/#][a-z]+)|(?=[a-z]+\d*@))"
_NO_NAME_BEFORE, _NO_NAME_AFTER = r"(?-i:(?<![A-Z][a-z]+ ))", r"(?-i:(?! (?:[A-Z][a-z]+)+\b))"
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_LONGEST_KEY = 64
_CONTEXT = 40


@dataclass(frozen=True)
class TextPattern:
    keys: frozenset[bytes]  # the `letters` of every text that holds it have one of these
    pattern: str  # for the `plain` text
    hints: frozenset[bytes] = frozenset()  # for rarer forms; too common to stand for it in a tombstone

    @classmethod
    @lru_cache(maxsize=1 << 16)
    def of(cls, value: str) -> "TextPattern":
        if found := _EMAIL.fullmatch(plain(value)):
            return _address(*found.groups())
        digits = _PHONE.fullmatch(plain(value))
        phone = _phone(digits[1]) if digits else None
        if phone:
            return phone
        spellings = [plain(one) for one in dict.fromkeys([value, value.translate(_UMLAUTS)])]
        forms = [form for spelling in spellings for form in _orders(spelling)]
        # Looking ahead for the first word spares nearly every place the rest of the pattern.
        starts = "|".join(regex.escape(first[0]) if (first := _WORD.match(text)) else "" for text, _ in forms)
        pattern = f"(?={starts})(?:{'|'.join(own for _, own in forms)})"
        return cls(frozenset(letters(text)[:_LONGEST_KEY] for text, _ in forms), pattern)

    @cached_property
    def compiled(self) -> "regex.Pattern[str]":
        return regex.compile(f"(?-f){self.pattern}", regex.V1 | regex.I)

    def excerpt(self, plain_text: str) -> str | None:
        """The first place that holds it, with the words around it."""
        found = self.compiled.search(plain_text)
        return found and _around(plain_text, *found.span())


class TextMatcher:
    def __init__(self, selectors: Iterable[Selector]) -> None:
        by_kind: dict[str, defaultdict[bytes, list[Selector]]] = {"containing": defaultdict(list)}
        by_kind["substring"] = defaultdict(list)
        for one in sorted(selectors):
            if one.kind == "containing":
                for key in TextPattern.of(one.value).keys | TextPattern.of(one.value).hints:
                    by_kind[one.kind][key].append(one)
            elif one.kind == "substring":
                by_kind[one.kind][one.value.encode()].append(one)
        self._automata = {
            kind: (BytesAhoCorasick([*own], implementation=Implementation.DFA), [*own.values()])
            for kind, own in by_kind.items()
            if own
        }

    def __bool__(self) -> bool:
        return bool(self._automata)

    @property
    def wants_keys(self) -> bool:
        """Whether a record's field names are searched too."""
        return "substring" in self._automata

    def within(self, text: str) -> dict[Selector, str]:
        """Those that it holds, each with an excerpt."""
        found = {}
        if "containing" in self._automata:
            bare = plain(text)
            for one in self._candidates("containing", letters(bare)):
                if excerpt := TextPattern.of(one.value).excerpt(bare):
                    found[one] = excerpt
        if "substring" in self._automata:
            bare = folded(text)
            for one in self._candidates("substring", bare.encode()):
                at = bare.find(one.value)
                found[one] = _around(bare, at, at + len(one.value))
        return found

    def _candidates(self, kind: str, data: bytes) -> set[Selector]:
        automaton, owners = self._automata[kind]
        keys = {key for key, _, _ in automaton.find_matches_as_indexes(data, overlapping=True)}
        return {one for key in keys for one in owners[key]}


class NearNames:
    """Finds a name with a middle name or an initial put in, or left out. That may be another person's."""

    def __init__(self, selectors: Iterable[Selector]) -> None:
        self._owners: defaultdict[Selector, list[Selector]] = defaultdict(list)
        for one in selectors:
            name = one.without_middle or one.value
            if one.kind == "containing" and regex.fullmatch(r"[\p{L}\p{M}'-]+,? [\p{L}\p{M}'-]+", name):
                self._owners[Selector("containing", name)].append(one)
        self._names = TextMatcher(self._owners)
        words = {letters(plain(one.value.split()[-1])) for one in self._owners} - {b""}
        self._last_words = BytesAhoCorasick(sorted(words), implementation=Implementation.DFA) if words else None

    def within(self, text: str) -> dict[Selector, str]:
        """Those that it may name, each with an excerpt."""
        if self._last_words is None:
            return {}
        bare = plain(text)
        if not self._last_words.find_matches_as_indexes(letters(bare)):
            return {}
        found, full_names = self._names.within(bare), without_middle_names(bare)
        if self._names.within("\n|\n".join(full_names)):
            found |= {name: full for short, full in full_names.items() for name in self._names.within(short)}
        return {one: excerpt for name, excerpt in found.items() for one in self._owners[name]}


def _around(text: str, start: int, end: int) -> str:
    return " ".join(text[max(0, start - _CONTEXT) : min(end, start + 2 * _CONTEXT) + _CONTEXT].split())


def _address(local: str, domain: str) -> TextPattern:
    names, labels = local.split("."), domain.split(".")
    ways = product(("", "dot"), ("", "at"), ("", "dot"))
    keys = frozenset(letters(one.join(names) + at + other.join(labels))[:_LONGEST_KEY] for one, at, other in ways)
    body = rf"(?:\+[\w-]+)?{_AT}".join(_DOT.join(map(regex.escape, parts)) for parts in (names, labels))
    longer_domain = rf"-?{_LETTER}|{_DOT}(?-i:(?!gz|md)[a-z]{{2}}|com|net|org|edu|gov|\w+\.[a-z]+)\b"
    longer_name = rf"{_LETTER}(?:[_+-]|{_DOT})?"
    return TextPattern(
        keys, rf"(?<!{longer_name}){body}(?!{longer_domain})", frozenset([letters(local if len(local) > 5 else domain)])
    )


def _phone(written: str) -> TextPattern | None:
    """With or without its country's code, and the 0 that stands in its place at home."""
    digits = re.sub(r"\D", "", written)
    is_fraction_or_ip = re.fullmatch(r"[\d.]{7,15}\d", written) and written.count(".") in (1, 3)
    if is_fraction_or_ip or not (9 if written.isdigit() else 7) <= len(digits) <= 17:
        return None
    country, national = r"[1-9]\d{0,2}", digits.lstrip("0")
    needs_prefix = digits[0] == "0"
    if written.lstrip("(").startswith(("+", "00")):
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(f"+{national}")
            country, national = str(number.country_code), str(number.national_number)
            region = phonenumbers.region_code_for_country_code(number.country_code or 0)
            needs_prefix = phonenumbers.ndd_prefix_for_region(region, strip_non_digits=True) == "0"
    elif len(digits) == 11 and digits[0] == "1":
        national = digits[1:] if re.match(r"1\D", written) else national
    if len(national) < 6:
        return None
    code = rf"(?:\+|00) ?{country}|{country if country.isdigit() else 1}"
    zero = rf"0(?!\.\d{{5}}){_BETWEEN_DIGITS}"
    prefix = rf"(?:(?:{code}){_BETWEEN_DIGITS}(?:{zero})?|{zero})" + ("" if needs_prefix else "?")
    start = rf"(?=[\d+])(?<!{_LETTER}|\d[.-]|\+\d{{1,3}}[ (]+0?){prefix}"
    return TextPattern(frozenset([national.encode()]), rf"{start}{_BETWEEN_DIGITS.join(national)}(?!\d|[.-]\d)")


def _orders(text: str) -> Iterator[tuple[str, str]]:
    """The words as given and, if they may be a name, with its last part first and its first part last."""
    parts = text.replace(",", " ").split()
    if not (
        2 <= len(parts) <= 4 and text.count(",") < 2 and all(regex.fullmatch(r"[\p{L}\p{M}.'-]+", p) for p in parts)
    ):
        yield text, _whole(text, _words(text))
        return
    cuts = [len(text.partition(",")[0].split())] if "," in text else {1, len(parts) - 1}
    for cut in cuts:
        first, last = " ".join(parts[:cut]), " ".join(parts[cut:])
        for left, right in ((first, last), (last, first)):
            joined, as_spoken = f"{left} {right}", (left == first) != ("," in text)
            spaced, listed = (
                _whole(joined, _words(left) + gap + _words(right))
                for gap in (_gap(left, right, _BETWEEN_WORDS), r",\s*")
            )
            # Neither "Lee Ann Smith" nor "Bob Lee, Ann Smith" names Ann Lee.
            yield joined, spaced if as_spoken else f"(?:{spaced}|{listed}){_NO_NAME_AFTER}|{_NO_NAME_BEFORE}{listed}"


def _words(text: str) -> str:
    words = list(_WORD.finditer(text))
    if not words:
        return regex.escape(text)
    pieces = [regex.escape(words[0][0])]
    for left, right in pairwise(words):
        between = text[left.end() : right.start()]
        loose = r"[\W_]+" if left[0][-1].isdigit() and right[0][0].isdigit() else r"[\W_]*"
        pieces += [_gap(left[0], right[0], loose if between.strip() else _BETWEEN_WORDS), regex.escape(right[0])]
    return "".join(pieces)


def _gap(left: str, right: str, usual: str) -> str:
    if left.endswith("."):
        return r"[\W_]*"
    return usual if _IS_LETTER(left[-1]) and _IS_LETTER(right[0]) else rf"(?:{usual})?"


def _whole(text: str, pattern: str) -> str:
    """Not as part of a longer word. Marks at either end count, as in C++, unless they are those of a sentence."""
    if not (words := list(_WORD.finditer(text))):
        return pattern
    before, after = (mark.strip(" .,;:!?\"'()") for mark in (text[: words[0].start()], text[words[-1].end() :]))
    start = f"(?<!{_LETTER})" if _IS_LETTER(words[0][0][0]) else ""
    end = f"(?!{_LETTER})" if _IS_LETTER(words[-1][0][-1]) else ""
    start = regex.escape(before) + r"\s*" if before else start
    end = r"\s*" + regex.escape(after) if after else end
    if len(words) > 1 and not before and not after:  # Mary-Ann Lee and Ann Lee-Smith are other people
        start += r"(?-i:(?!(?<=[A-Z][a-z]+-)[A-Z]\w* ))"
        end = rf"(?:{end}|(?<=[@/#_.-][a-z]+)\d+(?!{_LETTER})|(?-i:(?<=[a-z][A-Z][a-z]+)(?=[A-Z\d])))"
        end += r"(?-i:(?!(?<= [A-Z][\w']*)-[A-Z][a-z]))"
    return f"{start}{pattern}{end}"
