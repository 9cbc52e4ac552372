"""A dataset's `upsample`: how often an epoch reads each training document."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.select.expression import Expression
from lake_format.errors import SettingsError
from lake_format.schema import COPIES, TRAIN_SPLIT

MOST_REPEATS = 100


@dataclass(frozen=True)
class Upsample:
    text: str
    offered: pa.Schema  # the dataset's columns. A source may lack those that another's stages add.

    @property
    def used(self) -> list[str]:
        return Expression("upsample", self.text).used(self.offered.names)

    @property
    def by_copies(self) -> bool:
        return COPIES in self.used

    def check(self) -> None:
        Expression("upsample", self.text).check(self.offered, "DOUBLE")

    def repeats(self, rows: Mapping[str, pa.Array], source: str) -> pa.Array:
        expression, count = Expression("upsample", self.text), len(rows["split"])
        used = map(self.offered.field, self.used)
        columns = {field.name: rows.get(field.name, pa.nulls(count, field.type)) for field in used}
        values = expression.values(columns, count, "DOUBLE", source).to_numpy()
        values = np.where(pc.equal(rows["split"], TRAIN_SPLIT).to_numpy(zero_copy_only=False), values, 1)
        if len(wrong := values[~np.isin(values, np.arange(1, MOST_REPEATS + 1))]):
            given = "NULL" if np.isnan(wrong[0]) else f"{wrong[0]:g}"
            raise SettingsError(
                f"`upsample` gave {given} for a document of `{source}`, and must give a whole number from 1 to "
                f"{MOST_REPEATS}. Use ELSE, COALESCE, ROUND or LEAST; and `where` to leave a document out."
            )
        return pa.array(values.astype(np.int32))
