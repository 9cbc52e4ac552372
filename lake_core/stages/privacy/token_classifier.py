"""Runs Hugging Face token classifiers, with one label for each word."""

from pathlib import Path

import transformers

from lake_core.base.pii import LOCATION, PERSON, Finding
from lake_core.runtime.transformers import inference, load_model, token_limit

_KINDS = {"PER": PERSON, "PERSON": PERSON, "LOC": LOCATION, "LOCATION": LOCATION, "GPE": LOCATION}
_OVERLAP = 32  # tokens


class TokenClassifier:
    def __init__(self, folder: Path) -> None:
        model = load_model("AutoModelForTokenClassification", folder)
        if not any(label.rpartition("-")[2] in _KINDS for label in model.config.id2label.values()):
            raise ValueError("it has no label for people or places")
        limit = token_limit(model)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, model_max_length=limit, split_special_tokens=True, trust_remote_code=False
        )
        self._pipeline = transformers.pipeline(
            "token-classification",
            model=model,
            tokenizer=tokenizer,
            device="cpu",  # a GPU's results differ
            aggregation_strategy="first",
            stride=min(_OVERLAP, limit // 4),
        )

    def __call__(self, text: str) -> list[Finding]:
        with inference():
            entities = self._pipeline(text)
        # Some tokenizers count the space before a word as part of it.
        return [
            Finding(one["end"] - len(text[one["start"] : one["end"]].lstrip()), one["end"], _KINDS[one["entity_group"]])
            for one in entities
            if one["entity_group"] in _KINDS
        ]
