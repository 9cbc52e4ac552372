"""Files that only stand in for data that was never downloaded."""

import re

_POINTERS = {
    rb"version https://\S*(?:git-lfs|hawser)\S*\s+(?:\S+ \S+\s+)*?oid ": "a Git LFS pointer; run `git lfs pull`",
    rb"(?:(?:\.\./)*\.git)?/annex/objects/\S+\s*$": "a git-annex pointer; run `git annex get`",
    rb"(?:\w+: .*\s+)*?outs:\s+- (?:md5|hash|path|size|etag):": "a DVC pointer; run `dvc pull`",
    rb"# xet version \d": "a Xet pointer; download the file with `hf download`",
    rb'\{.{0,300}"doc_id"\s*:.{0,200}"(?:email|resource_key)"': "a Google Drive shortcut; download the document",
}
_POINTER_BYTES = 1024
_DRIVE_SUFFIXES = ("gdoc", "gsheet", "gslides")
_ERROR_PAGE = re.compile(rb"\s*(?:<!doctype html|<html|(?:<\?xml[^>]*>\s*)?<Error>)", re.IGNORECASE)
_NEVER_PAGES = frozenset(
    {"jsonl", "ndjson", "json", "csv", "tsv", "parquet", "arrow", "warc", "zip", "tar", "tgz"}
    | {"pdf", "epub", "docx", "xlsx", "jpg", "jpeg", "png"}
)


def stands_in(head: bytes, suffix: str) -> str | None:
    """What the file is and how to get the data, for the ledger. `suffix` is that under any compression's."""
    found = None
    if len(head) <= _POINTER_BYTES:
        found = next((said for pointer, said in _POINTERS.items() if re.match(pointer, head)), None)
        found = None if found and "Drive" in found and suffix not in _DRIVE_SUFFIXES else found
    if suffix in _NEVER_PAGES and _ERROR_PAGE.match(head):
        found = f"a web page named .{suffix}, as a failed download leaves; download it again"
    return found and f"the data was never downloaded: this is {found}, and land it again"
