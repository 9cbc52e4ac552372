"""A template's name and arguments."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    name: str
    values: dict[str, str]  # expanded, by name or by position from "1"

    def __getitem__(self, key: int | str) -> str:
        return self.values.get(str(key), "")

    def first(self, *keys: int | str) -> str:
        """The first of these that is not empty."""
        return next(filter(None, (self[key] for key in keys)), "")

    @property
    def positional(self) -> list[str]:
        return [value for key, value in self.values.items() if key.isdecimal()]

    @property
    def given(self) -> list[str]:
        return [value for value in self.positional if value]
