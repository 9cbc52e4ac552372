"""An embedding model's files, from a folder or the Hugging Face Hub, pinned by hash."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.hub import HUB_NAME, HubError, cached_file, hub_file
from lake_core.runtime.loaded import loaded
from lake_core.settings.embeddings import EmbeddingSettings
from lake_format.errors import MissingExtraError, SettingsError

if TYPE_CHECKING:
    from lake_core.stages.semantic.embedder import Embedder

LIBRARIES = ("onnxruntime",)
_GRAPH, _TOKENIZER, _POOLING = "onnx/model.onnx", "tokenizer.json", "1_Pooling/config.json"


@dataclass(frozen=True)
class EmbeddingModel:
    name: str
    files: Mapping[str, Artifact]

    @classmethod
    def pinned(cls, settings: EmbeddingSettings, artifacts: Artifacts) -> Self:
        name, fetch = (
            settings.model + (f"@{settings.revision}" if settings.revision else ""),
            partial(_fetch, settings, artifacts),
        )
        files = {
            one: artifacts.pin(f"{name}/{one}", "model's file", partial(fetch, one)) for one in (_GRAPH, _TOKENIZER)
        }
        files[_POOLING] = artifacts.pin_bytes(f"{name}/{_POOLING}", partial(_pooling, fetch))
        return cls(settings.model, files)

    def identity(self) -> dict[str, str]:
        return {path: file.sha256 for path, file in self.files.items()}

    def loaded(self) -> "Embedder":
        return loaded(("embeddings", *self.identity().values()), self._load)

    def _load(self) -> "Embedder":
        check_extra()
        from lake_core.stages.semantic.embedder import Embedder

        graph, tokenizer, pooling = (
            self.files[_GRAPH].path(),
            self.files[_TOKENIZER].read(),
            self.files[_POOLING].read(),
        )
        try:
            embedder = Embedder(graph, tokenizer, pooling)
            embedder.embed("a")
        except Exception as error:  # the libraries' errors have no common base
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise SettingsError(
                f"Cannot load {self.name} ({cause}). It must be an ONNX model that embeds text."
            ) from None
        return embedder


def check_extra() -> None:
    if not (find_spec("onnxruntime") and find_spec("usearch")):
        raise MissingExtraError.of("embeddings", "Comparing texts by their meaning")


def _fetch(settings: EmbeddingSettings, artifacts: Artifacts, file: str) -> Path:
    folder = artifacts.locate(settings.model)
    if folder.is_dir() or folder.parent.exists() or not HUB_NAME.fullmatch(settings.model):
        return folder / file  # a mistyped path must not be sent to the Hub as a name
    if found := _from_hub(settings.model, file, settings.revision):
        return found
    raise SettingsError(
        f"The model {settings.model} is no folder here, and its {file} cannot be fetched from the Hugging Face "
        f"Hub. Check the name and the connection, or name a folder that has {_GRAPH} and {_TOKENIZER}."
    )


@cache
def _from_hub(model: str, file: str, revision: str | None) -> Path | None:
    """Some mirrors have only Xenova's exports. One of those at hand wins too, and so needs no network."""
    owner, _, name = model.partition("/")
    exported = [f"Xenova/{name}"] if owner == "sentence-transformers" and file == _GRAPH and not revision else []
    for repository in sorted((model, *exported), key=lambda one: cached_file(one, file, revision) is None):
        with suppress(HubError):
            return hub_file(repository, file, revision)
    return None


def _pooling(fetch: Callable[[str], Path]) -> bytes:
    """A model without the file takes the mean."""
    with suppress(SettingsError, FileNotFoundError):
        return fetch(_POOLING).read_bytes()
    return b"{}"
