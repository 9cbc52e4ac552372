"""What stages measure on documents, for previews, the browser and SQL."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.settings.rules import Rule


@dataclass(frozen=True)
class Metric:
    """One value for each document, and a limit on it."""

    name: str  # its column
    values: npt.NDArray[np.float64]  # NaN where it does not apply
    rule: Rule | None = None  # None for a score with no limit
    setting: str = ""  # the key of its limit, within its source's settings
    language: str | None = None  # the one that this limit is for
    stage: str = ""

    @property
    def reason(self) -> str | None:
        """Of the documents that it removes."""
        return f"{self.stage}:{self.rule.name}" if self.rule else None

    @property
    def key(self) -> str:
        return (self.reason or f"{self.stage}:{self.name}") + (f":{self.language}" if self.language else "")

    @property
    def full_setting(self) -> str:
        return f"by_language.{self.language}.{self.setting}" if self.language else self.setting

    @property
    def fails(self) -> npt.NDArray[np.bool_]:
        return self.rule.fails(self.values) if self.rule else np.zeros(len(self.values), np.bool_)


def metric_of(name: str, column: pa.Array, rule: Rule | None = None, setting: str = "") -> Metric:
    return Metric(name, column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), rule, setting)
