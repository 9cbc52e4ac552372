"""The part of a Python file that one of its functions can depend on."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from lake_core.base.keys import cache_key

_SEE_EVERYTHING = {"globals", "eval", "exec", "vars", "__name__"}
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@lru_cache(maxsize=64)
def code_key(source: bytes, function: str) -> str:
    """It is the same after a comment is edited, or a definition that the function does not lead to."""
    statements = [one for one in ast.parse(source).body if not _is_remark(one)]
    needed, kept = {function}, set[int]()
    while more := [at for at, one in enumerate(statements) if at not in kept and _may_matter(one, needed)]:
        kept.update(more)
        needed.update(node.id for at in more for node in ast.walk(statements[at]) if isinstance(node, ast.Name))
    return cache_key([ast.unparse(statements[at]) for at in sorted(kept)])


def _is_remark(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _may_matter(statement: ast.stmt, needed: set[str]) -> bool:
    """One that does more than give names their values may change anything."""
    names = set(_only_binds(statement))
    return not names or not needed.isdisjoint(names | _SEE_EVERYTHING | set(_acts_on(statement)))


def _acts_on(statement: ast.stmt) -> Iterator[str]:
    """The names that it may change as it runs: a call can change what it is given, and a class its bases."""
    if isinstance(statement, ast.ClassDef):
        parts: list[ast.AST] = [*statement.bases, *statement.keywords]
    else:
        parts = [one for one in ast.walk(statement) if isinstance(one, ast.Call) and isinstance(statement, ast.Assign)]
    return (node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name))


def _only_binds(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, _DEFINITIONS):
        decorators = (one.func if isinstance(one, ast.Call) else one for one in statement.decorator_list)
        if all(ast.unparse(one).rpartition(".")[2] in ("stage", "dataclass", "cache") for one in decorators):
            yield statement.name
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from (one.asname or one.name.partition(".")[0] for one in statement.names if one.name != "*")
    elif isinstance(statement, ast.Assign) and all(isinstance(one, ast.Name) for one in statement.targets):
        yield from map(ast.unparse, statement.targets)
