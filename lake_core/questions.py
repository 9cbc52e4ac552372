"""`lake search`, `lake trace` and `lake seen` from Python. Each takes a `Lake` and gives what `--json` prints."""

from lake_core.lake import Lake
from lake_core.lineage.batches import seen
from lake_core.lineage.search import search
from lake_core.lineage.texts import trace_text
from lake_core.lineage.trace import trace

__all__ = ["Lake", "search", "seen", "trace", "trace_text"]
