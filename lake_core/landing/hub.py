"""The files of a dataset on the Hugging Face Hub, all as of one commit."""

import glob
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from lake_core.base.progress import log
from lake_core.landing.cards import CARD
from lake_core.landing.copies import Incoming
from lake_format.errors import StorageError, UsageError

SCHEME = "hf://"
_BLOCK = 4 << 20
_RETRIES: dict[str, Any] = {"stop": stop_after_attempt(8), "wait": wait_exponential(max=60)}


def list_dataset(url: str) -> tuple[str, list[Incoming]]:
    """Its name, and the files under the URL by their paths in the repository. The card comes with any part of it."""
    from huggingface_hub import HfApi, HfFileSystem, parse_hf_uri

    try:
        uri = parse_hf_uri(url.rstrip("/"))
    except ValueError:
        uri = None
    if uri is None or uri.type != "dataset":
        raise UsageError(f"{url} does not name a dataset. Write hf://datasets/OWNER/NAME[@REVISION][/PATH].")
    with _explained(url):
        commit = HfApi().dataset_info(uri.id, revision=uri.revision).sha
        system: Any = HfFileSystem(skip_instance_cache=True)
        root = f"datasets/{uri.id}@{commit}"
        found = system.find(f"{root}/{uri.path_in_repo}".rstrip("/"), detail=True)
        if not found and glob.has_magic(uri.path_in_repo):
            matches = system.glob(f"{root}/{uri.path_in_repo}", detail=True)
            found = {path: one for path, one in matches.items() if one["type"] == "file"}
        if not found:
            raise UsageError(f"{uri.id} has no file at {uri.path_in_repo or 'all'!r}. Check the path.")
        found |= {one["name"]: one for one in system.ls(root, detail=True) if one["name"] == f"{root}/{CARD}"}
    log.info("Reading %s at commit %s.", uri.id, commit)
    files = []
    for path, listed in found.items():
        file = _HubFile(system, path, listed["size"])
        sha256 = listed["lfs"].sha256 if listed.get("lfs") else None
        files.append(
            Incoming(path.removeprefix(f"{root}/"), file.size, file.open, download=file.download, sha256=sha256)
        )
    return uri.id.partition("/")[2], files


@dataclass(frozen=True)
class _HubFile:
    system: Any
    path: str
    size: int

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Ranges(self), _BLOCK)

    def download(self) -> BinaryIO:
        """To a file with no name, and not to the Hub's cache, where no erasure would reach it."""
        with ExitStack() as on_failure, _explained(SCHEME + self.path):
            copy = on_failure.enter_context(tempfile.TemporaryFile())
            for attempt in Retrying(**_RETRIES, retry=retry_if_exception(_may_pass), reraise=True):
                with attempt:
                    self._append_rest(copy)
            copy.seek(0)
            on_failure.pop_all()
        return copy

    def _append_rest(self, copy: BinaryIO) -> None:
        with self.system.open(self.path, **({"cache_type": "none"} if copy.tell() else {"block_size": 0})) as remote:
            if copy.tell():
                remote.seek(copy.tell())
            shutil.copyfileobj(remote, copy, _BLOCK)


def _may_pass(error: BaseException) -> bool:
    """A broken connection, or a server that is busy."""
    from huggingface_hub import errors

    if isinstance(error, errors.HfHubHTTPError):
        return error.response.status_code == 429 or error.response.status_code >= 500
    return isinstance(error, errors.HTTPError | ConnectionError | TimeoutError)  # type: ignore[attr-defined]


class _Ranges(io.RawIOBase):
    """Fetches only what is read."""

    def __init__(self, file: _HubFile) -> None:
        self._url = SCHEME + file.path
        with _explained(self._url):
            self._remote = file.system.open(file.path, cache_type="none")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._remote.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with _explained(self._url):
            return self._remote.readinto(buffer)


@contextmanager
def _explained(url: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise UsageError(f"{url} is gated. Accept its terms on the Hub, and set HF_TOKEN.") from None
    except errors.RepositoryNotFoundError:
        raise UsageError(f"The Hub has no {url}. Check the name, and set HF_TOKEN for a private dataset.") from None
    except errors.RevisionNotFoundError:
        raise UsageError(f"The Hub has no such revision of {url}. Name a branch, a tag or a commit.") from None
    except (errors.HTTPError, OSError) as error:  # type: ignore[attr-defined]
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise StorageError(
            f"Cannot get {url} from the Hugging Face Hub: {cause}. Check the network, HF_ENDPOINT and HF_TOKEN."
        ) from None
