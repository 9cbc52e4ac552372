"""A source's settings for the stages that remove lines from its texts."""

from typing import Annotated

from pydantic import Field

from lake_core.settings.section import ONE_OR_MORE, Section

_POLICIES = ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies")


class LineCleaning(Section):
    """The defaults are C4's."""

    min_words: Annotated[int, Field(ge=0, le=10**9)] = 3
    """A line with fewer words goes."""
    max_word_length: Annotated[int, Field(ge=1, le=10**9)] = 1000
    """A line with a longer word goes."""
    end_punctuation: bool = True
    """Whether a line has to end as a sentence does."""
    phrases: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], ONE_OR_MORE] = ("javascript", *_POLICIES)
    """A line with one of these goes."""
    citations: bool = True
    """Whether marks such as `[1]` are cut."""


class ParagraphDedup(Section):
    ngram: Annotated[int, Field(ge=2, le=200)] = 13
    """The words in each run that is compared."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """A line goes if more than this share of its runs was seen before."""
