"""Finding the tokenizer that settings name, and its begin and end tokens. Nothing is guessed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import orjson

from lake_core.base.keys import cache_key
from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.settings.model import TokenizerSettings
from lake_core.stages.shards.tokenizer import Tokenizer, encoder_of
from lake_format.errors import SettingsError
from lake_format.manifest import TokenizerInfo
from lake_format.names import did_you_mean
from lake_format.storage import Store

_BYTES = TokenizerInfo("bytes", None, vocabulary=257, bos=None, eos=256, width=2)
_CONFIGS = ("tokenizer_config.json", "special_tokens_map.json", "config.json")
_TEMPLATES = ("chat_template.json", "chat_template.jinja", "additional_chat_templates/tool_use.jinja")
_HUB_NAME = re.compile(r"[\w.-]+(/[\w.-]+)?")


def tokenizer_identity(settings: TokenizerSettings, artifacts: Artifacts) -> str:
    """Changes when the settings or a local tokenizer's files do. It asks nothing of the network."""
    if not (path := local_file(settings, artifacts)):
        return cache_key(settings.model_dump())
    configs = [read_config(file_beside(settings, artifacts, name)) for name in _CONFIGS]
    return cache_key(settings.model_dump(), artifacts.pin(settings.name, "tokenizer", lambda: path).sha256, configs)


def stand_in(settings: TokenizerSettings, artifacts: Artifacts) -> Tokenizer:
    """For a plan that is only compared with others. It tokenizes nothing, and asks nothing of the network."""
    return Tokenizer(replace(_BYTES, sha256=tokenizer_identity(settings, artifacts)), None)


def find_tokenizer(settings: TokenizerSettings, artifacts: Artifacts) -> Tokenizer | None:
    """A hub name is looked up once per lake, so its meaning never shifts between builds. `revision` changes it."""
    if settings.name == "none":
        return None
    if settings.name == "bytes":
        if settings.bos or settings.eos is not None:
            raise SettingsError("`bytes` ends each document with the id 256, and takes no `bos` or `eos`.")
        return Tokenizer(_BYTES, None)
    marker = f"tokenizers/{tokenizer_identity(settings, artifacts)}.json"
    if (found := read_marker(artifacts.store, marker)) and artifacts.store.exists(found["sha256"]):
        return recorded_tokenizer(TokenizerInfo(**found), artifacts.store)
    if path := local_file(settings, artifacts):
        file = artifacts.pin(settings.name, "tokenizer", lambda: path)
        info = _describe(settings, file, lambda name: read_config(file_beside(settings, artifacts, name)))
    else:
        file = artifacts.pin(settings.name, "tokenizer", lambda: _download_tokenizer(settings))
        info = _describe(settings, file, lambda name: read_config(_download(settings, name)))
    write_marker(artifacts.store, marker, info)
    return Tokenizer(info, file)


def check_control_tokens(tokenizer: Tokenizer, wanted: Iterable[str]) -> None:
    for name in wanted if tokenizer.file else ():
        known = [token for token, _ in tokenizer.encoder().added_tokens().values()]
        if name not in known:
            raise SettingsError(f"`{tokenizer.info.name}` has no control token `{name}`.{did_you_mean(name, known)}")


def recorded_tokenizer(info: TokenizerInfo, artifacts: Store) -> Tokenizer:
    return Tokenizer(info, Artifact(info.name, info.sha256, artifacts) if info.sha256 else None)


def file_beside(settings: TokenizerSettings, artifacts: Artifacts, name: str) -> Path | None:
    """Another of the tokenizer's files, if it has that."""
    if local_file(settings, artifacts):
        beside = artifacts.locate(f"{_folder_of(settings, artifacts)}/{name}")
        return beside if beside.is_file() else None
    return None if settings.name == "bytes" else _download(settings, name)


def local_names(settings: TokenizerSettings, artifacts: Artifacts) -> list[str]:
    """The paths, as lake.yaml would write them, of the files that a local tokenizer may have."""
    if not local_file(settings, artifacts):
        return []
    folder = _folder_of(settings, artifacts)
    own = f"{folder}/tokenizer.json" if folder == settings.name else settings.name
    return [own, *(f"{folder}/{name}" for name in (*_CONFIGS, *_TEMPLATES))]


def _folder_of(settings: TokenizerSettings, artifacts: Artifacts) -> str:
    return settings.name if artifacts.locate(settings.name).is_dir() else str(PurePath(settings.name).parent)


def local_file(settings: TokenizerSettings, artifacts: Artifacts) -> Path | None:
    if settings.name in ("none", "bytes"):
        return None
    path = artifacts.locate(settings.name)
    if path.is_dir():
        return path / "tokenizer.json"
    is_path = (
        path.exists() or path.suffix == ".json" or settings.name[0] == "." or not _HUB_NAME.fullmatch(settings.name)
    )
    return path if is_path else None


def _download(settings: TokenizerSettings, name: str) -> Path | None:
    """None only if the Hub says that there is no such file: what is found is kept for good."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if (cached := try_to_load_from_cache(settings.name, name, revision=settings.revision)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        return Path(hf_hub_download(settings.name, name, revision=settings.revision))
    except Exception as error:  # its HTTP library's errors come through too
        # A mirror's 404 lacks the Hub's own header, and so comes as the cause of another error.
        answers = (getattr(one, "response", None) for one in (error, error.__cause__))
        if any(answer is not None and answer.status_code == 404 for answer in answers):
            return None
        raise _unavailable(settings, name) from None


def _download_tokenizer(settings: TokenizerSettings) -> Path:
    if path := _download(settings, "tokenizer.json"):
        return path
    raise _unavailable(settings, "tokenizer.json")


def _unavailable(settings: TokenizerSettings, name: str) -> SettingsError:
    return SettingsError(
        f"Cannot get {name} of `{settings.name}` from the Hugging Face Hub. Check the name, the revision and "
        "the network, and set HF_TOKEN for a gated model; or name a local tokenizer.json, or `bytes`."
    )


def read_config(path: Path | None) -> dict[str, Any]:
    if path is None or not path.is_file():
        return {}
    try:
        return dict(orjson.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, TypeError):
        raise SettingsError(f"Cannot read {path} as a JSON object. Mend it or move it away.") from None


def _describe(settings: TokenizerSettings, file: Artifact, config: Callable[[str], dict[str, Any]]) -> TokenizerInfo:
    try:
        tokenizer = encoder_of(file)
    except Exception as error:  # the library raises plain exceptions
        raise SettingsError(f"`{settings.name}` is not a tokenizer.json that can be loaded: {error}.") from None
    vocabulary = tokenizer.vocabulary_size()

    def number(token: int | str) -> int:
        found = token if isinstance(token, int) else tokenizer.id_of(token)
        if found is None or not 0 <= found < vocabulary:
            raise SettingsError(f"The tokenizer `{settings.name}` has no token {token!r}. Check `bos` and `eos`.")
        return found

    def stated(which: str) -> int | None:
        for name in _CONFIGS:
            values = config(name)
            token = values.get(f"{which}_token", values.get(f"{which}_token_id"))
            if isinstance(token := token.get("content") if isinstance(token, dict) else token, int | str):
                return number(token)
        return None

    # What the tokenizer itself puts round a text.
    bare, full = tokenizer.encode("a"), tokenizer.encode("a", framed=True)
    before = full[0] if len(full) > len(bare) and full[:1] != bare[:1] else None
    after = full[-1] if len(full) > len(bare) and full[-1:] != bare[-1:] else None

    bos: int | None = before
    if not isinstance(settings.bos, bool | None):
        bos = number(settings.bos)
    elif settings.bos is False:
        bos = None
    elif before is None and (settings.bos or config(_CONFIGS[0]).get("add_bos_token")):
        bos = _required(stated("bos"), settings, "bos")
    eos = stated("eos") if settings.eos is None else number(settings.eos)
    eos = _required(after if eos is None else eos, settings, "eos")
    return TokenizerInfo(settings.name, file.sha256, vocabulary, bos, eos, 2 if vocabulary <= 1 << 16 else 4)


def _required(token: int | None, settings: TokenizerSettings, which: str) -> int:
    if token is None:
        raise SettingsError(
            f"The files of `{settings.name}` do not say which token {'ends' if which == 'eos' else 'begins'} a "
            f'document. Name it, as in: tokenizer: {{name: {settings.name}, {which}: "<|endoftext|>"}}'
        )
    return token
