"""What the present identity may do in a zone, found out without changing it, whatever the answer."""

import base64
import hashlib
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from lake_format.errors import AccessDeniedError, MissingObjectError, StorageError
from lake_format.storage import Store
from lake_format.storage.bucket import RefusedError
from lake_format.storage.s3 import S3Store
from lake_format.storage.s3_client import request
from lake_format.storage.sdk import SdkStore

ACTIONS = ("list", "read", "write", "delete")

_MOST_FOLDERS = 2000
_NOT_THE_BODY = base64.b64encode(hashlib.md5(b"other", usedforsecurity=False).digest()).decode()


def allowed(store: Store, known_key: str) -> set[str]:
    """Those of ACTIONS that are allowed. `known_key` names an object that a lake in use has in this store."""
    if isinstance(store, S3Store):
        return _on_s3(store, known_key)
    if isinstance(store, SdkStore):
        return store.allowed(known_key)
    return _in_folder(Path(store.url()))


def can_change_below(folder: Path) -> bool:
    """Whether any folder or file in it is open to writing. In a huge tree, those nearest the top are looked at."""
    return any(_may(path, os.W_OK) for path in islice(_tree(folder), _MOST_FOLDERS))


def _tree(top: Path) -> Iterator[Path]:
    paths = [top]
    for path in paths:
        yield path
        with suppress(OSError), os.scandir(path) as items:
            paths += [Path(item.path) for item in islice(items, 100)]


def _may(path: Path, mode: int) -> bool:
    return os.access(path, mode, effective_ids=True)


def _in_folder(folder: Path) -> set[str]:
    """The kernel answers without anything being tried. A folder that is not there yet would be one's own."""
    if not os.path.exists(folder):
        above = next(parent for parent in folder.parents if os.path.exists(parent))
        return set(ACTIONS) if _may(above, os.W_OK | os.X_OK) else set()
    found, write = folder.stat(), _may(folder, os.W_OK | os.X_OK)
    others_too = not found.st_mode & stat.S_ISVTX or os.geteuid() in (0, found.st_uid)
    answers = (_may(folder, os.R_OK), _may(folder, os.X_OK), write, write and others_too)
    # In a folder that takes others' files but hides their random names, there is nothing to open.
    hidden = {"read"} if not answers[0] and not others_too else set()
    return {action for action, answer in zip(ACTIONS, answers, strict=True) if answer} - hidden


def _on_s3(store: S3Store, known_key: str) -> set[str]:
    folder = f"{store.prefix}/".lstrip("/")
    nothing = f"{folder}.lake-probe-{uuid.uuid4().hex}"

    def ask(method: str, **arguments: Any) -> dict[str, Any] | None:
        """S3's answer, or None if it denies the request. It checks permissions before all else."""
        try:
            return request(
                lambda client: getattr(client, method)(Bucket=store.bucket, **arguments),
                *("check", store.url(), store.connection, store.patience),
            )
        except AccessDeniedError as error:
            if "credentials" in str(error):  # being nobody proves nothing about the identity that was meant
                raise
            return None
        except MissingObjectError:
            return {}
        except RefusedError as error:
            if error.code not in ("BadDigest", "InvalidDigest", "NoSuchVersion"):
                raise
            return {}

    answers = {
        "list": ask("list_objects_v2", Prefix=folder, MaxKeys=1),
        "read": ask("get_object", Key=folder + known_key, Range="bytes=0-0"),
        # The wrong checksum makes a write that is allowed fail, so that nothing is stored.
        "write": ask("put_object", Key=nothing, Body=b"probe", ContentMD5=_NOT_THE_BODY),
        "delete": ask("delete_object", Key=nothing),
    }
    if answers["read"] is None and answers["list"] is not None:
        with suppress(AccessDeniedError):  # in a new lake the object is missing, which S3 may deny rather than say
            answers["read"] = None if store.exists(known_key) else {}
    if answers["delete"] is None:
        with suppress(RefusedError):  # a server may have no notion of versions
            answers["delete"] = ask("delete_object", Key=nothing, VersionId="null")
    if answers["delete"]:
        with suppress(StorageError):
            store.delete(nothing.removeprefix(folder))  # a versioned bucket has marked the key as deleted
    return {action for action, answer in answers.items() if answer is not None}
