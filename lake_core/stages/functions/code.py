"""Users' code: kept by hash, and run on workers."""

import ast
import importlib
import os
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

import orjson

from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.loaded import loaded
from lake_core.stages.functions.reach import code_key
from lake_format.errors import SettingsError
from lake_format.names import did_you_mean


@dataclass(frozen=True)
class Code(ABC):
    source: Artifact

    @abstractmethod
    def _run(self) -> ModuleType: ...

    @abstractmethod
    def _is_own(self, filename: str) -> bool: ...

    def key_of(self, function: str) -> str:
        """Stands for the code that the function can depend on."""
        return self.source.sha256

    def function(self, name: str) -> Any:
        module = loaded(("code", self.source.name, self.source.sha256), self._load)
        functions = {name: value for name, value in vars(module).items() if callable(value)}
        if name not in functions:
            raise SettingsError(f"{self.source.name} has no function `{name}`.{did_you_mean(name, functions)}")
        return functions[name]

    def raised(self, error: BaseException, *, private: bool = True) -> str:
        """Its type and line. Its message may quote a document, and then must stay out of logs."""
        line = self._line(error)
        said = f": {str(error).rstrip('.')}" if not private or os.environ.get("LAKE_DEBUG") else ""
        return type(error).__name__ + (f" on line {line}" if line else "") + said

    def _line(self, error: BaseException) -> int | None:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if self._is_own(frame.filename)]
        return lines[-1] if lines else error.lineno if isinstance(error, SyntaxError) else None

    def _load(self) -> ModuleType:
        try:
            return self._run()
        except SettingsError as error:
            line = self._line(error)
            raise SettingsError(f"{self.source.name}{f', line {line}' if line else ''}: {error}") from None
        except ModuleNotFoundError as error:
            raise SettingsError(
                f"Loading {self.source.name} raised {self.raised(error)}. No module is named `{error.name}`. "
                "Install it where the workers run. A file cannot import those beside it; a package's module can."
            ) from None
        except (Exception, SystemExit) as error:
            raise SettingsError(f"Loading {self.source.name} raised {self.raised(error, private=False)}.") from None


class File(Code):
    """It stands alone, so workers run the lake's own copy."""

    def key_of(self, function: str) -> str:
        return code_key(self.source.read(), function)

    def _run(self) -> ModuleType:
        module = ModuleType(f"lake_code_{self.source.sha256}")
        sys.modules[module.__name__] = module  # dataclasses look their module up
        exec(compile(self.source.read(), self.source.name, "exec"), vars(module))
        return module

    def _is_own(self, filename: str) -> bool:
        return filename == self.source.name


class Module(Code):
    """It is installed on every worker. The lake's copy has all that it imports from its own package."""

    def _run(self) -> ModuleType:
        if _sources(self.source.name) != self.source.read():
            raise SettingsError(
                "the code that is installed here is not the code that this build was planned with. "
                f"Install the same on every node; {self.source.store.url(self.source.sha256)} has a copy."
            )
        return importlib.import_module(self.source.name)

    def _is_own(self, filename: str) -> bool:
        return filename == str(_file_of(self.source.name))


def pin_code(name: str, artifacts: Artifacts) -> Code:
    """`name` is the path of a file, or a module's."""
    if name.endswith(".py"):
        return File(artifacts.pin(name, "Python file"))
    return Module(artifacts.pin_bytes(name, lambda: _sources(name)))


def _sources(module: str) -> bytes:
    if _file_of(module) is None:
        raise SettingsError(
            f"No module is named `{module}`. Install its package, or name a file, as in mine.py:headline."
        )
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name.partition(".")[0] == module.partition(".")[0] and (file := _file_of(name)):
            sources[name] = decode_source(file.read_bytes())
            parent = name.rpartition(".")[0]
            waiting += [parent, *_imported(sources[name], name if file.stem == "__init__" else parent)]
    return orjson.dumps(sources, option=orjson.OPT_SORT_KEYS)


def _file_of(module: str) -> Path | None:
    """Found without importing anything."""
    top, *rest = module.split(".")
    if (spec := find_spec(top)) is None:
        return None
    options = [Path(spec.origin)] if spec.origin and not rest else []
    for folder in (spec.submodule_search_locations or ()) if rest else ():
        options += [Path(folder, *rest, "__init__.py"), Path(folder, *rest).with_suffix(".py")]
    return next((path for path in options if path.suffix == ".py" and path.is_file()), None)


@lru_cache(maxsize=1024)
def _imported(source: str, package: str) -> tuple[str, ...]:
    def names() -> Iterator[str]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))

    try:
        return tuple(names())
    except (SyntaxError, ImportError):
        return ()  # importing it says where
