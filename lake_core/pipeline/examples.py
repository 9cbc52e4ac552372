"""A source's texts as examples for training a filter."""

from collections.abc import Iterator

import numpy as np

from lake_core.pipeline.executor import SourceExecutor
from lake_core.pipeline.specs import Specs
from lake_core.runtime.chunks import kept_rows, read_base, read_columns
from lake_core.runtime.workspace import Workspace
from lake_format.errors import UsageError
from lake_format.names import did_you_mean


def example_texts(workspace: Workspace, specs: Specs, source: str, most: int) -> Iterator[str]:
    """Up to about `most`, from all over the source.

    They are screened and deduplicated, since copies on both sides of the held-out line would flatter the model. They
    are not scored by a classifier, so that a source can be used to train the very model that it names.
    """
    if source not in specs.source_names():
        raise UsageError(f"The source `{source}` has no drops.{did_you_mean(source, specs.source_names())}")
    spec = specs.source_with(source, classifier=None)
    chunks = SourceExecutor(workspace, spec).run(spec.chain.stages[-1].name).chunks
    step = max(1.0, sum(chunk.top.statistics.records_out for chunk in chunks.read()) / most)
    seen = 0
    for chunk in chunks.read():
        rows = kept_rows(read_base(workspace.outputs, chunk))
        places = seen + np.arange(len(rows))
        seen += len(rows)
        if len(rows := rows[places // step != (places - 1) // step]):
            yield from read_columns(workspace.outputs, chunk, ["text"], rows)["text"].to_pylist()
