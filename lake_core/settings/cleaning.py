"""A source's settings for the stages that remove lines from its texts."""

from typing import Annotated

from pydantic import Field

from lake_core.settings.section import ONE_OR_MORE, Section

_POLICIES = ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies")


class LineCleaning(Section):
    """The defaults are C4's."""

    min_words: Annotated[int, Field(ge=0, le=10**9)] = 3
    max_word_length: Annotated[int, Field(ge=1, le=10**9)] = 1000
    end_punctuation: bool = True
    phrases: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], ONE_OR_MORE] = ("javascript", *_POLICIES)
    citations: bool = True


class ParagraphDedup(Section):
    ngram: Annotated[int, Field(ge=2, le=200)] = 13
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.8
