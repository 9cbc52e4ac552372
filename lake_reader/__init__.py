"""What a training job imports."""

from lake_reader.batches import PackedBatch
from lake_reader.documents import DocumentStream
from lake_reader.images import ImageStream
from lake_reader.runs import TrainingRun, training_run
from lake_reader.stream import TokenStream
from lake_reader.version import Version, open_version

__all__ = [
    "DocumentStream",
    "ImageStream",
    "PackedBatch",
    "TokenStream",
    "TrainingRun",
    "Version",
    "open_version",
    "training_run",
]
