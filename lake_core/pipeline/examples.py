"""A source's texts as examples for training a filter."""

from collections.abc import Iterator

import numpy as np

from lake_core.pipeline.plans import Planner
from lake_core.pipeline.walks import SourceWalk
from lake_core.runtime.chunks import kept_rows, read_base, read_columns
from lake_core.runtime.workspace import Workspace
from lake_format.errors import UsageError
from lake_format.names import did_you_mean


def example_texts(workspace: Workspace, planner: Planner, source: str, most: int) -> Iterator[str]:
    """Up to about `most`, from all over the source.

    They are screened and deduplicated, since copies on both sides of the held-out line would flatter the model. They
    are not scored by a classifier, so that a source can be used to train the very model that it names.
    """
    if source not in planner.source_names():
        raise UsageError(f"The source `{source}` has no drops.{did_you_mean(source, planner.source_names())}")
    plan = planner.source_with(source, classifier=None)
    pages = SourceWalk(workspace, plan).output(plan.chain.stages[-1].name).pages
    step = max(1.0, sum(chunk.top.statistics.records_out for chunk in pages.chunks()) / most)
    seen = 0
    for chunk in pages.chunks():
        rows = kept_rows(read_base(workspace.outputs, chunk))
        places = seen + np.arange(len(rows))
        seen += len(rows)
        if len(rows := rows[places // step != (places - 1) // step]):
            yield from read_columns(workspace.outputs, chunk, ["text"], rows)["text"].to_pylist()
