"""lake.yaml as plain values that remember their lines."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import yaml

from lake_format.errors import SettingsError

Place = tuple[str | int, ...]

_MOST_BYTES = 16 << 20
_MOST_VALUES = 1_000_000  # aliases can make a small file stand for a huge one
_TAG = "tag:yaml.org,2002:"
# Unlike in YAML 1.1, `no` stays Norwegian, `007` keeps its zeros and a date stays text.
_UNQUOTED = {
    "null": "|~|null",
    "bool": "true|false",
    "int": "-?(0|[1-9][0-9]{0,18})",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
}
_SLIPS = {
    rb"^ *\t": "YAML does not allow a tab here. Indent with spaces.",
    rb"(^ *|:)\xc2\xa0": "this holds a no-break space, as text copied from a web page does. Type a plain space.",
    rb"^ *```": "this is a Markdown code fence. Remove it, and the one that closes it.",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """PyYAML's safe loader, in which a key is always text and a value's type follows from its spelling alone."""

    yaml_implicit_resolvers: ClassVar = {
        None: [(_TAG + kind, re.compile(rf"(?ai)({pattern})\Z")) for kind, pattern in _UNQUOTED.items()]
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        node.tag = self.resolve(type(node), node.value, (not getattr(node, "style", None), False))
        return super().construct_object(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Several `<<` count as one list, in which the first wins."""
        merged = [one for key, value in node.value if key.value == "<<" for one in _merged(value)]
        own = [(yaml.ScalarNode(_TAG + "str", key.value, style="'"), value) for key, value in node.value]
        node.value = [(key, value) for key, value in own if key.value != "<<"]
        if merged:
            node.value.append((yaml.ScalarNode(_TAG + "merge", "<<"), yaml.SequenceNode(_TAG + "seq", merged)))
        super().flatten_mapping(node)


def _merged(value: yaml.Node) -> list[yaml.Node]:
    return value.value if isinstance(value, yaml.SequenceNode) else [value]


@dataclass
class Document:
    path: Path
    values: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    title: str = ""  # for values that are not those of the file, and so have no lines

    @classmethod
    def read(cls, path: Path) -> "Document":
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise SettingsError(f"{path} is over {_MOST_BYTES >> 20} MiB. Put long lists in files of their own.")
        return cls.parse(path, data)

    @classmethod
    def parse(cls, path: Path, data: bytes) -> "Document":
        document = cls(path)
        try:
            loader = _Loader(data)
            if root := loader.get_single_node():
                lines = document._lines(root, (), root.start_mark.line + 1)
                document.lines = dict(islice(lines, _MOST_VALUES))
                if next(lines, None):
                    raise SettingsError(
                        f"{path} holds over {_MOST_VALUES:,} values. Put long lists in files of their own."
                    )
                document.values = loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            raise SettingsError(f"{path}, {_syntax_problem(data, error)}") from None
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            raise SettingsError(
                f"{path}, line {line}: the file is not in UTF-8, or holds control characters. Save it as UTF-8 text."
            ) from None
        except RecursionError:
            raise SettingsError(f"{path} is nested too deeply, or an alias in it refers to itself.") from None
        return document

    def describe(self, place: Place, problem: str) -> str:
        """The problem, after the line and key of the deepest part of `place` that the file has."""
        if self.title:
            return f"{self.title}: {'.'.join(map(str, place))}: {problem}"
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
            if str(error).startswith(self.title or str(self.path)):
                raise
            named = [own for own, path in _paths(self.values, ()) if own[: len(place)] == place and path in str(error)]
            raise type(error)(self.describe(named[0] if named else place, str(error))) from None

    def _lines(self, node: yaml.Node, place: Place, line: int) -> Iterator[tuple[Place, int]]:
        """Where each value is. It refuses a key that is set twice, of which PyYAML would keep the last."""
        yield place, line
        if isinstance(node, yaml.SequenceNode):
            for number, item in enumerate(node.value):
                yield from self._lines(item, (*place, number), item.start_mark.line + 1)
        elif isinstance(node, yaml.MappingNode):
            seen: dict[str, int] = {}
            for key, value in node.value:
                at = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    raise SettingsError(f"{self.path}, line {at}: a key must be a plain name.")
                if key.value in seen:
                    raise SettingsError(
                        f"{self.path}, line {at}: `{key.value}` is already set on line {seen[key.value]}. Keep one."
                    )
                if key.value == "<<":
                    for merged in _merged(value):
                        yield from self._lines(merged, place, line)
                else:
                    seen[key.value] = at
                    yield from self._lines(value, (*place, key.value), at)


def _paths(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """The files that are named within a value, each with its place."""
    if isinstance(value, str) and re.search(r"\w[./]\w", value) and " " not in value:
        yield place, value.partition(":")[0].removeprefix("./")
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(item, (*place, key))


def _syntax_problem(data: bytes, error: yaml.MarkedYAMLError) -> str:
    """The line, the cause and the fix. The line itself is not quoted, since it may hold a password."""
    lines = data.splitlines()
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)]
    for number in (near for line in marks for near in (line, line - 1) if near >= 0):
        for pattern, problem in _SLIPS.items():
            if re.search(pattern, lines[number]):
                return f"line {number + 1}: {problem}"
    begun = f" from line {marks[-1] + 1}" if len(set(marks)) > 1 else ""
    said = ", ".join(filter(None, (error.context and error.context + begun, error.problem)))
    return (
        f"line {marks[0] + 1 if marks else len(lines)}: this is not valid YAML ({said}). "
        "Line up the keys of a mapping with spaces, close every bracket, and quote a value that holds `*`, `: ` or `#`."
    )
