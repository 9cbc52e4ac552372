"""What an element's tag, role and names say that it is. These are the web's conventions, and no one site's."""

import re
from enum import StrEnum
from functools import lru_cache
from string import ascii_lowercase

from lake_core.stages.extract.html.tags import HEADINGS, Attributes, is_hidden, names


class Mark(StrEnum):
    MAIN = "the main content"
    FRAME = "what the site puts around every page"
    EXTRA = "what usually lies beside the content, under a name that is used loosely"
    COMMENTS = "readers' comments, which on a forum are the content"


_FRAME_TAGS = names("dialog footer nav")
_FRAME_ROLES = names("alertdialog banner complementary contentinfo dialog menu menubar navigation search")
_FRAME_WORDS = names("consent cookie cookies footer gdpr modal popup")
_EXTRA_TAGS = names("aside figcaption noscript")
_EXTRA_WORDS = names(
    "ad ads advert advertisement breadcrumb breadcrumbs btn button byline caption cart credit dropdown filters login "
    "masthead menu meta nav navbar navigation newsletter pagination popular promo recommendations recommended related "
    "share sharing sidebar signature skip social sponsored subscribe tags toc toolbar trending"
)
_COMMENT_WORDS = names("comment comments")
# Hidden until it is clicked, or set apart from a manual's text, but content all the same.
_CONTENT_WORDS = names("accordion admonition answer callout collapse faq footnote footnotes note panel tab tabpanel")
_TELLING = _FRAME_WORDS | _EXTRA_WORDS | _COMMENT_WORDS | _CONTENT_WORDS
_NO_WORDS = frozenset[str]()
# Manuals make the id of these from a heading, so a chapter on cookies has the id `cookies`.
_NAMED_BY_TITLE = HEADINGS | names("dl dt section")

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ONLY_LETTERS = bytes(byte if chr(byte) in ascii_lowercase else ord(" ") for byte in range(256))
# Such names tell a state, a topic or a style, as in `has-sidebar`, `tag-cookies` and `md:pt-[--nav]`.
_NOT_A_KIND = re.compile(r"[:\[]|(?<![^\s-])(?:has|with|without|no|is|tag|category)[-_]")


def mark_of(tag: str, attributes: Attributes) -> Mark | None:
    role = attributes.get("role")
    if tag == "main" or role == "main":
        return Mark.MAIN
    if tag in _FRAME_TAGS or role in _FRAME_ROLES:
        return Mark.FRAME
    classes = attributes.get("class")
    words = _words(classes) if classes else _NO_WORDS
    if "id" in attributes and tag not in _NAMED_BY_TITLE and classes != "section":
        words |= _words(attributes["id"] or "")
    if words:
        if not words.isdisjoint(_FRAME_WORDS):
            return Mark.FRAME
        if not words.isdisjoint(_EXTRA_WORDS):
            return Mark.EXTRA
        if not words.isdisjoint(_COMMENT_WORDS):
            return Mark.COMMENTS
        return None  # the rest are words of content
    if tag in _EXTRA_TAGS or is_hidden(attributes):
        return None if role in _CONTENT_WORDS else Mark.EXTRA
    return None


@lru_cache(maxsize=4096)
def _words(classes: str) -> frozenset[str]:
    words = _telling_words(classes)
    if words and _NOT_A_KIND.search(classes):
        return _telling_words(" ".join(name for name in classes.split() if not _NOT_A_KIND.search(name)))
    return words


def _telling_words(classes: str) -> frozenset[str]:
    if classes.islower():  # as most are, and then this is several times as fast
        return _TELLING.intersection(classes.encode().translate(_ONLY_LETTERS).decode().split())
    return _TELLING.intersection(map(str.lower, _WORD.findall(classes)))
