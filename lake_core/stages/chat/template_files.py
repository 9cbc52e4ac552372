"""Finding the chat template that settings name, and the tokens that it refers to by name."""

from dataclasses import replace
from functools import cache
from typing import Any

import orjson

from lake_core.base.keys import cache_key
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.settings.model import DatasetSettings, TokenizerSettings
from lake_core.stages.shards.tokenizer import BYTES_END, ChatTemplate, Tokenizer, encoder_of
from lake_core.stages.shards.tokenizer_files import file_beside, local_file, read_config, tokenizer_identity
from lake_format.errors import SettingsError

OWN, FOR_TOOLS, VARIABLES = "chat_template", "chat_template (tools)", "chat_template (variables)"
_NAMED = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


def with_template(
    tokenizer: Tokenizer, settings: DatasetSettings, artifacts: Artifacts, *, offline: bool = False
) -> Tokenizer:
    """With `offline`, a hub's files count as empty: the plan is only compared with others."""
    if (wanted := settings.chat_template) is None:
        return tokenizer

    @cache
    def found() -> dict[str, Any]:
        is_remote = settings.tokenizer.name != "bytes" and not local_file(settings.tokenizer, artifacts)
        if is_remote and offline:
            return {"templates": {"default": ""}, "tokens": {}}
        marker = f"tokenizers/{cache_key(tokenizer_identity(settings.tokenizer, artifacts), OWN)}.json"
        if not (own := is_remote and read_marker(artifacts.store, marker)):
            own = _own(settings.tokenizer, artifacts)
            if is_remote:
                write_marker(artifacts.store, marker, own)
        return dict(own)

    def own(name: str) -> bytes:
        if name not in found()["templates"]:
            raise SettingsError(
                f"The tokenizer `{settings.tokenizer.name}` has no chat template. Use that of an instruct model, "
                "or set `chat_template` to a .jinja file."
            )
        return str(found()["templates"][name]).encode()

    def variables() -> bytes:
        end = encoder_of(tokenizer.file).token_of(tokenizer.info.eos) if tokenizer.file else BYTES_END
        return orjson.dumps({"eos_token": end} | found()["tokens"] | wanted.variables, option=orjson.OPT_SORT_KEYS)

    for_tools = None
    if wanted.file == "tokenizer":
        source = artifacts.pin_bytes(OWN, lambda: own("default"))
        if artifacts.recorded(FOR_TOOLS) or (not artifacts.recorded(OWN) and "tool_use" in found()["templates"]):
            for_tools = artifacts.pin_bytes(FOR_TOOLS, lambda: own("tool_use"))
    else:
        source = artifacts.pin(wanted.file, "chat template")
    return replace(
        tokenizer, template=ChatTemplate(source, for_tools, artifacts.pin_bytes(VARIABLES, variables), wanted.date)
    )


def _own(settings: TokenizerSettings, artifacts: Artifacts) -> dict[str, Any]:
    def config(name: str) -> dict[str, Any]:
        return read_config(file_beside(settings, artifacts, name))

    values = config("special_tokens_map.json") | {k: v for k, v in config("tokenizer_config.json").items() if v}
    stated = values.get(OWN) or config("chat_template.json").get(OWN) or []
    templates = {"default": stated} if isinstance(stated, str) else {one["name"]: one["template"] for one in stated}
    for name, file in (("default", "chat_template.jinja"), ("tool_use", "additional_chat_templates/tool_use.jinja")):
        if path := file_beside(settings, artifacts, file):
            templates[name] = path.read_text("utf-8-sig")
    tokens = {name: values[name] for name in _NAMED if values.get(name)}
    spelled = {name: token["content"] if isinstance(token, dict) else token for name, token in tokens.items()}
    return {"templates": templates, "tokens": spelled}
