"""The numbers and bullets of lists and headings, which Word counts when it shows a document."""

import re
from collections import defaultdict
from itertools import islice
from typing import Any

from roman import toRoman

from lake_core.stages.extract.formats.package import as_number, attribute
from lake_core.stages.extract.symbol_fonts import from_symbol_font
from lake_core.stages.extract.word.styles import Properties, Styles, child, is_on, own_properties, value_of

_LEVELS = 9
_LONGEST_LABEL = 100
_ALPHABETS = {
    "lowerLetter": "abcdefghijklmnopqrstuvwxyz",
    "upperLetter": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
    "ganada": "가나다라마바사아자차카타파하",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノ",
    "arabicAbjad": "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ",
    "arabicAlpha": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "hebrew2": "אבגדהוזחטיכלמנסעפצקרשת",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
}
_COUNTED_IN_HAN = re.compile(r"(?:chinese|japanese|taiwanese)Counting")


class Numbering:
    def __init__(self, root: Any, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(one, "numId"): one for one in root.iterfind("{*}num")}
        self._definitions = {attribute(one, "abstractNumId"): one for one in root.iterfind("{*}abstractNum")}
        self._levels: dict[str, tuple[str | None, dict[int, Any], dict[int, int]]] = {}
        # Lists that share a definition go on counting from each other.
        self._counts: defaultdict[str | None, dict[int, int]] = defaultdict(dict)

    def label(self, paragraph: Properties) -> str:
        """Counts the paragraph. With a space after it, or empty if it is in no list."""
        if (name := paragraph.get("numId")) is None or name not in self._lists:
            return ""
        if name not in self._levels:
            self._levels[name] = self._levels_of(name)
        definition, levels, restarts = self._levels[name]
        style = paragraph.get("pStyle")
        linked = (depth for depth, level in levels.items() if style and value_of(level, "pStyle") == style)
        depth = as_number(paragraph["ilvl"]) if "ilvl" in paragraph else next(linked, 0)
        if depth not in levels:
            return ""
        counts = self._counts[definition]
        for above in range(depth):
            counts.setdefault(above, _start(levels.get(above)))
        following = counts[depth] + 1 if depth in counts else _start(levels[depth])
        counts[depth] = restarts.pop(depth, following)
        for below in range(depth + 1, _LEVELS):
            if depth < as_number(value_of(levels.get(below), "lvlRestart"), _LEVELS):
                counts.pop(below, None)
        return _label(levels, depth, counts)

    def _levels_of(self, name: str) -> tuple[str | None, dict[int, Any], dict[int, int]]:
        """Its definition's name, its levels, and the numbers at which it starts any of them anew."""
        definition = value_of(self._lists[name], "abstractNumId")
        if style := value_of(self._definitions.get(definition), "numStyleLink"):
            definition = value_of(self._lists.get(self._styles.of(style).get("numId")), "abstractNumId")
        defined = self._definitions[definition].iterfind("{*}lvl") if definition in self._definitions else ()
        levels, restarts = {as_number(attribute(level, "ilvl")): level for level in islice(defined, _LEVELS)}, {}
        for override in self._lists[name].iterfind("{*}lvlOverride"):
            depth = as_number(attribute(override, "ilvl"))
            if (level := child(override, "lvl")) is not None:
                levels[depth] = level
            if start := value_of(override, "startOverride"):
                restarts[depth] = as_number(start)
        return definition, {depth: level for depth, level in levels.items() if 0 <= depth < _LEVELS}, restarts


def _start(level: Any) -> int:
    return as_number(value_of(level, "start"), 0 if level is not None else 1)


def _label(levels: dict[int, Any], depth: int, counts: dict[int, int]) -> str:
    level = levels[depth]
    pattern = (value_of(level, "lvlText") or "")[:_LONGEST_LABEL].strip()
    if value_of(level, "numFmt") == "bullet":
        return "  " * depth + "- " if pattern else ""

    def number(place: re.Match[str]) -> str:
        own = int(place[1]) - 1
        kind = "decimal" if is_on(child(level, "isLgl")) else value_of(levels.get(own), "numFmt")
        return _written(counts.get(own, _start(levels.get(own))), kind or "decimal")

    font = own_properties(child(level, "rPr")).get("font", "")
    label = from_symbol_font(re.sub("%([1-9])", number, pattern), font)[:_LONGEST_LABEL].strip()
    return f"{label} " if label else ""


def _written(number: int, kind: str) -> str:
    """In figures, where the way of writing it is not known."""
    if kind == "none":
        return ""
    if not 0 < number < 4000:
        return str(number)
    if letters := _ALPHABETS.get(kind):
        rounds, place = divmod(number - 1, len(letters))
        return letters[place] * (rounds + 1) if rounds < 10 else str(number)
    if kind in ("upperRoman", "lowerRoman"):
        return toRoman(number) if kind == "upperRoman" else toRoman(number).lower()
    if kind == "ordinal":
        return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
    if kind.startswith("decimalEnclosedCircle") and number <= 20:
        return chr(ord("①") + number - 1)
    if _COUNTED_IN_HAN.match(kind) and number < 100:
        tens, ones = (" 一二三四五六七八九"[digit].strip() for digit in divmod(number, 10))
        return tens.removeprefix("一") + ("十" if tens else "") + ones
    return f"{number:02}" if kind == "decimalZero" else str(number)
