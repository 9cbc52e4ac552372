"""The words in which owners say whether a model may learn from their work."""

import re

CLEAR = "clear"

_PREFERENCE = re.compile(r"(?<![\w-])([a-z-]+)\s*=\s*\"?(no?|y|yes|\?[01])(?![\w-])")
_REFUSALS = ("n", "no", "?0")
# The categories of the IETF's drafts and of Content Signals that cover training, from the narrowest to the widest.
_GENERATIVE, _TRAINING, _ANY_USE = {"train-genai", "genai"}, {"train-ai", "ai-train", "ai"}, {"tdm", "all", "bots"}


def read_signal(name: str, value: str) -> list[str]:
    """Of a header, a tag, or a line of robots.txt, both in lower case."""
    if name in ("tdm-reservation", "tdm:reservation"):
        return {"1": ["tdm_reservation"], "0": [CLEAR]}.get(value.strip(), [])
    if name in ("content-usage", "content-signal"):
        return _preference(name.replace("-", "_"), value)
    return re.findall(r"\bno(?:image)?ai\b", value) if "bot" in name else []


def _preference(signal: str, value: str) -> list[str]:
    """A yes to training outweighs a no to all uses, and nothing outweighs a no to training."""
    stated = _PREFERENCE.findall(value)
    refused = {category for category, answer in stated if answer in _REFUSALS}
    allowed = {category for category, answer in stated if answer not in _REFUSALS}
    if refused & (_GENERATIVE | _TRAINING) or (refused & _ANY_USE and not allowed & _TRAINING):
        return [signal]
    return [CLEAR] if allowed & (_GENERATIVE | _TRAINING | _ANY_USE) else []
