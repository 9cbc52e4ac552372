"""The files of a dataset on the Hugging Face Hub, all as of one commit."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from lake_core.base.progress import log
from lake_core.landing.cards import CARD
from lake_core.landing.copies import Incoming
from lake_format.errors import StorageError, UsageError

SCHEME = "hf://"
_BLOCK = 4 << 20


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
        if not found:
            raise UsageError(f"{uri.id} has no file at {uri.path_in_repo or 'all'!r}. Check the path.")
        found |= {one["name"]: one for one in system.ls(root, detail=True) if one["name"] == f"{root}/{CARD}"}
    log.info("Reading %s at commit %s.", uri.id, commit)
    files = [_HubFile(system, path, found[path]["size"]) for path in found]
    name = uri.id.partition("/")[2]
    return name, [
        Incoming(one.path.removeprefix(f"{root}/"), one.size, one.open, download=one.download) for one in files
    ]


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
            with self.system.open(self.path, block_size=0) as stream:
                shutil.copyfileobj(stream, copy, _BLOCK)
            copy.seek(0)
            on_failure.pop_all()
        return copy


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
