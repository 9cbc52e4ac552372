"""Models' files from the Hugging Face Hub."""

import re
from pathlib import Path

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class HubError(Exception):
    """Its text is the type of the client's error."""


def cached_file(repository: str, file: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def hub_file(repository: str, file: str, revision: str | None) -> Path:
    """The copy at hand wins, so that `lake status` needs no network and an update on the Hub changes no version."""
    from huggingface_hub import hf_hub_download

    try:
        return cached_file(repository, file, revision) or Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the client raises its own errors and those of its HTTP library
        raise HubError(type(error).__name__) from None
