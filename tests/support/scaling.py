"""Task sizes under which a few documents take the paths that billions would."""

from lake_core.base import shuffle
from lake_core.stages.dedup import sizes
from lake_core.stages.extract import extraction, stage


def scale_down(set_value, documents=10, fan=3):
    """`set_value` is `setattr`, or monkeypatch's."""
    set_value(extraction, "TASK_FILES", 1)
    set_value(extraction, "CHUNK_ROWS", documents)
    set_value(stage, "PAGE_TASKS", 2)
    set_value(shuffle, "FAN", fan)
    set_value(sizes, "GROUP_DOCUMENTS", documents)
    set_value(sizes, "PARTITION_DOCUMENTS", documents)
    set_value(sizes, "JOIN_ENTRIES", 40 * documents)
    set_value(sizes, "CROWD", max(4, documents // 2))
