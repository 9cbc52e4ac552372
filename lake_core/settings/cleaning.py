"""A source's settings for the stages that remove lines from its texts."""

from typing import Annotated

from pydantic import Field

from lake_core.settings.section import ONE_OR_MORE, Section

_POLICIES = ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies")


class LineCleaning(Section):
    """The defaults are C4's."""

    min_words: Annotated[int, Field(ge=0, le=10**9)] = 3
    """A line with fewer words is removed."""
    max_word_length: Annotated[int, Field(ge=1, le=10**9)] = 1000
    """A line is removed if it has a word of more characters than this."""
    end_punctuation: bool = True
    """`true` removes a line that does not end as a sentence does."""
    phrases: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], ONE_OR_MORE] = ("javascript", *_POLICIES)
    """A line that contains any of these phrases is removed. Case is ignored."""
    citations: bool = True
    """`true` removes citation marks such as `[1]` and `[citation needed]`."""


class ParagraphDedup(Section):
    ngram: Annotated[int, Field(ge=2, le=200)] = 13
    """The length, in words, of the n-grams that are compared."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """A line is removed if more than this share of its n-grams appeared earlier in the source."""
