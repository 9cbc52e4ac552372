"""lake.yaml as plain values that remember their lines."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from lake_format.errors import SettingsError

Place = tuple[str | int, ...]

_MOST_BYTES = 16 << 20
_MOST_VALUES = 1_000_000  # aliases can make a small file stand for a huge one
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,18})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")
_SLIPS = {
    r"^ *\t": "YAML does not allow a tab here. Indent with spaces.",
    r"^ *\xa0|:\xa0": "this holds a no-break space, as text copied from a web page does. Type a plain space instead.",
    r"^ *```": "this is a Markdown code fence. Remove it, and the one that closes it.",
}


@dataclass
class Document:
    path: Path
    values: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Document":
        document, text = cls(path), _decode(path)
        try:
            root = yaml.compose(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            document.values = None if root is None else document._convert(root, ())
        except yaml.MarkedYAMLError as error:
            raise SettingsError(f"{path}, {_syntax_problem(text, error)}") from None
        except yaml.YAMLError:
            raise SettingsError(f"{path} holds control characters. Save it as plain UTF-8 text.") from None
        except RecursionError:
            raise SettingsError(f"{path} is nested too deeply, or an alias in it refers to itself.") from None
        return document

    def describe(self, place: Place, problem: str) -> str:
        """The problem, after the line and key of the deepest part of `place` that the file has."""
        known: Place = ()
        for step in place:  # pydantic adds steps of its own, such as the member of a union
            if (*known, step) in self.lines:
                known = (*known, step)
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in known).lstrip(".")
        return f"{self.path}, line {self.lines.get(known, 1)}: {key + ': ' if key else ''}{problem}"

    def error(self, place: Place, problem: str) -> SettingsError:
        return SettingsError(self.describe(place, problem))

    @contextmanager
    def located(self, place: Place) -> Iterator[None]:
        """Tie a problem with a model, a file or a condition to the line that names it, at or below `place`."""
        try:
            yield
        except SettingsError as error:
            if str(error).startswith(str(self.path)):
                raise
            named = [own for own, path in _paths(self.values, ()) if own[: len(place)] == place and path in str(error)]
            raise type(error)(self.describe(named[0] if named else place, str(error))) from None

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(self.lines) > _MOST_VALUES:
            raise SettingsError(
                f"{self.path} holds over {_MOST_VALUES:,} values. Put long lists in files of their own."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*place, number)) for number, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        return node.value if getattr(node, "style", None) else _plain(node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise SettingsError(f"{self.path}, line {line}: a key must be a plain name.")
            if key.value == "<<":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        raise SettingsError(f"{self.path}, line {line}: `<<` can merge only mappings.")
                    merged = self._mapping(other, place) | merged
            elif key.value in own:
                first = self.lines[(*place, key.value)]
                raise SettingsError(
                    f"{self.path}, line {line}: `{key.value}` is already set on line {first}. Keep one."
                )
            else:
                self.lines[(*place, key.value)] = line
                own[key.value] = self._convert(value, (*place, key.value))
        return merged | own


def _paths(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """The files that are named within a value, each with its place."""
    if isinstance(value, str) and re.search(r"\w[./]\w", value) and " " not in value:
        yield place, value.partition(":")[0].removeprefix("./")
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(item, (*place, key))


def _syntax_problem(text: str, error: yaml.MarkedYAMLError) -> str:
    """The line, the cause and the fix. The line itself is not quoted, since it may hold a password."""
    lines = text.splitlines()
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)]
    for number in (near for line in marks for near in (line, line - 1) if near >= 0):
        for pattern, problem in _SLIPS.items():
            if re.search(pattern, lines[number]):
                return f"line {number + 1}: {problem}"
    begun = f" from line {marks[-1] + 1}" if len(set(marks)) > 1 else ""
    said = ", ".join(filter(None, (error.context and error.context + begun, error.problem)))
    return (
        f"line {marks[0] + 1 if marks else len(lines)}: this is not valid YAML ({said}). "
        "Line up the keys of a mapping, close every bracket, and quote a value that holds `*`, `: ` or `#`."
    )


def _plain(text: str) -> Any:
    """An unquoted value. Unlike in YAML 1.1, `no` stays Norwegian, `007` keeps its zeros and a date stays text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return int(text) if _INTEGER.fullmatch(text) else float(text) if _DECIMAL.fullmatch(text) else text


def _decode(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise SettingsError(f"{path} is over {_MOST_BYTES >> 20} MiB. Put long lists in files of their own.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}: the file is not in UTF-8. Save it as UTF-8.") from None
