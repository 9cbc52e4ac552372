import pickle

import pyarrow as pa
import pytest

from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.model import SourceSettings
from lake_core.stages.filters.stages import TEXT_FILTERS
from lake_core.stages.registry import source_stages
from lake_format.storage import LocalStore


class Filters:
    """Runs a source's filter stages as a build does: pickled, in order, each given only the columns that it reads."""

    def __init__(self, folder):
        self.folder = folder

    def artifacts(self, recorded=None):
        return Artifacts(LocalStore(self.folder / "artifacts"), self.folder, recorded)

    def stages(self, artifacts=None, **settings):
        made = source_stages("news", SourceSettings(**settings), artifacts or self.artifacts()).stages
        return pickle.loads(
            pickle.dumps({name: next((s for s in made if s.name == name), None) for name in TEXT_FILTERS})
        )

    def run(self, documents, **settings):
        """Each document as it ends up, with the `reason` that removed it. A string stands for its text."""
        rows = [{"text": document} if isinstance(document, str) else dict(document) for document in documents]
        for stage in filter(None, self.stages(**settings).values()):
            stage.warm_up()
            kept = [row for row in rows if "reason" not in row]
            verdicts = stage.judge(self.batch(stage, kept))
            for name, column in verdicts.columns.items():
                for row, value in zip(kept, column.to_pylist(), strict=True):
                    row[name] = row.get(name) if value is None else value
            for row, rule in zip(kept, verdicts.rules.to_pylist(), strict=True):
                if rule:
                    row["reason"] = f"{stage.name}:{rule}"
        return [{"reason": None} | row for row in rows]

    def reasons(self, documents, **settings):
        return [row["reason"] for row in self.run(documents, **settings)]

    def measures(self, stage_name, document, **settings):
        (row,) = self.run([document], quality="none")
        stage = self.stages(**settings)[stage_name]
        return {measure.rule: measure for measure in stage.measure(self.batch(stage, [row]))}

    @staticmethod
    def batch(stage, rows):
        schema = pa.schema({name: pa.float32() if name == "language_score" else pa.string() for name in stage.reads})
        return pa.RecordBatch.from_pylist([{"text": "before the slice"}, *rows], schema).slice(1)


@pytest.fixture
def filters(tmp_path):
    return Filters(tmp_path)
