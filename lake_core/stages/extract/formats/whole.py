"""Files that are one record: plain text, Markdown, source code, HTML and images."""

from lake_core.stages.extract.records import MAX_RECORD_BYTES, Form, RawRecord, too_large
from lake_core.stages.extract.streams import Stream


def read(stream: Stream, form: Form, reason: str | None = None, detail: str | None = None) -> RawRecord:
    """The file as a record. One with a `reason` keeps its bytes too, for erasure to search."""
    body = stream.take(MAX_RECORD_BYTES + 1)
    if len(body) <= MAX_RECORD_BYTES:
        return RawRecord(form, len(body), body, None, reason, detail)
    size = len(body) + stream.skip(1 << 62)
    return RawRecord(form, size, b"", None, reason, detail, lost=True) if reason else too_large("the file", size)
