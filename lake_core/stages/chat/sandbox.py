"""Running a chat template as transformers does, and seeing which turn each part of its output is for.

A traced rendering has marks where each round of a loop over turns begins, and round `generation` blocks. The marks
are lone surrogates, which no landed text can hold.
"""

import datetime
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

Span = tuple[int, int]

_MARK = re.compile("\ud800([^\ud801]*)\ud801")
_TRACER = "lake_trace"


class TemplateRefusal(TemplateError):
    """The template itself says that it does not take this conversation."""


@dataclass(frozen=True)
class Trace:
    text: str
    turns: Mapping[int, Sequence[Span]]  # by turn, each stretch that a round of a loop wrote for it
    generated: Sequence[Span]


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope([_marker("begin"), *body, _marker("end")])


class _Loops(NodeTransformer):
    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        self.generic_visit(node)
        names = [node.target] if isinstance(node.target, nodes.Name) else list(node.target.find_all(nodes.Name))
        node.body.insert(0, _marker("round", *(nodes.Name(name.name, "load") for name in names)))
        return [_marker("enter"), node, _marker("leave")]

    def visit_Assign(self, node: nodes.Assign) -> list[nodes.Node]:
        """For a loop over numbers, with `set message = messages[i]`."""
        if not (isinstance(node.target, nodes.Name) and isinstance(node.node, nodes.Getitem)):
            return [node]
        is_by_name = isinstance(node.node.arg, nodes.Name)
        return [node, _marker("set", nodes.Name(node.target.name, "load"))] if is_by_name else [node]


def _marker(kind: str, *values: nodes.Expr) -> nodes.Node:
    call = nodes.Call(nodes.Name(_TRACER, "load"), [nodes.Const(kind), *values], [], None, None)
    return nodes.Output([call]).set_lineno(1)


def _refuse(message: str) -> NoReturn:
    raise TemplateRefusal(message)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


class Sandbox:
    def __init__(self, source: str, variables: Mapping[str, Any], date: datetime.date | None) -> None:
        extensions: list[Any] = [_Generation, "jinja2.ext.loopcontrols"]
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
        jinja.filters["tojson"] = _to_json
        del jinja.filters["random"], jinja.globals["lipsum"]
        jinja.globals |= {"raise_exception": _refuse} | ({"strftime_now": date.strftime} if date else {})
        self._plain, self._variables = jinja.from_string(source), {"documents": None, **variables}
        self._traced = jinja.from_string(_Loops().visit(jinja.parse(source)).set_environment(jinja))
        self.has_generation = re.search(r"\{%[-+]?\s*generation\s*[-+]?%\}", source) is not None

    def render(self, messages: Sequence[Any], tools: Any = None, *, prompting: bool = False) -> str:
        return self._plain.render(self._given(messages, tools, lambda *_: ""), add_generation_prompt=prompting)

    def trace(self, messages: Sequence[Any], tools: Any = None, *, turns: bool = True) -> Trace:
        """Marks can change what a template writes, if it trims or tests its own output. `turns=False` sets fewer."""
        numbers = {id(message): number for number, message in enumerate(messages) if turns}
        loops: list[str] = []  # of each open loop: "" if it is over other things, else how it came by its turn

        def mark(kind: str, *values: Any) -> str:
            if kind == "enter":
                loops.append("")
            elif kind == "leave":
                return "\ud800leave\ud801" if loops.pop() else ""
            elif kind in ("round", "set"):
                turn = next((numbers[id(one)] for one in values if id(one) in numbers), None)
                # In a loop over turns, `set` only looks at a neighbour.
                if turn is not None and loops and (kind, loops[-1]) != ("set", "round"):
                    first, loops[-1] = not loops[-1], kind
                    return f"\ud800{'first' if first else 'next'} {turn}\ud801"
            else:
                return f"\ud800{kind}\ud801"
            return ""

        return _read_marks(self._traced.render(self._given(messages, tools, mark), add_generation_prompt=False))

    def _given(self, messages: Sequence[Any], tools: Any, mark: Callable[..., str]) -> dict[str, Any]:
        return self._variables | {"messages": messages, "tools": tools, _TRACER: mark}


def _read_marks(marked: str) -> Trace:
    pieces = _MARK.split(marked)
    turns: dict[int, list[Span]] = {}
    generated: list[Span] = []
    within: list[int] = []
    at, began = len(pieces[0]), 0
    for mark, text in zip(pieces[1::2], pieces[2::2], strict=True):
        kind, _, number = mark.partition(" ")
        if kind in ("next", "leave"):
            del within[-1:]
        if number:
            within.append(int(number))
        elif kind == "begin":
            began = at
        elif kind == "end":
            generated.append((began, at))
        if text and within:
            spans = turns.setdefault(within[-1], [])
            spans.append((spans.pop()[0] if spans and spans[-1][1] == at else at, at + len(text)))
        at += len(text)
    return Trace("".join(pieces[::2]), turns, generated)
