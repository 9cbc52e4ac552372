"""Users' own Presidio recognizers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.base.pii import Finding
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.loaded import loaded
from lake_core.stages.functions.code import Code, pin_code
from lake_format.errors import SettingsError


@dataclass(frozen=True)
class OwnRecognizer:
    kind: str
    code: Code
    name: str  # of a class, or of a function that returns a recognizer

    @classmethod
    def pinned(cls, kind: str, entry: str, artifacts: Artifacts) -> "OwnRecognizer":
        code, _, name = entry.rpartition(":")
        return cls(kind, pin_code(code, artifacts), name)

    def identity(self) -> list[str]:
        return [self.kind, self.code.source.sha256, self.name]

    def find(self, texts: Sequence[str]) -> list[list[Finding]]:
        """In bytes. Every result counts, whatever its score and entity."""
        recognizer = loaded(("recognizer", *self.identity()), self._make)
        found = []
        for text in texts:
            results = recognizer.analyze(text, recognizer.supported_entities, None) or ()
            spans = ((len(text[: one.start].encode()), len(text[: one.end].encode())) for one in results)
            found.append([Finding(start, end, self.kind) for start, end in spans if start < end])
        return found

    def _make(self) -> Any:
        from presidio_analyzer import EntityRecognizer

        make, named = self.code.function(self.name), f"`{self.name}` of {self.code.source.name}"
        try:
            made = make()
        except Exception as error:
            raise SettingsError(
                f"{named}, called with no arguments, raised {self.code.raised(error, private=False)}."
            ) from None
        if not isinstance(made, EntityRecognizer):
            raise SettingsError(f"{named} gives a {type(made).__name__}. It must give a Presidio EntityRecognizer.")
        return made
