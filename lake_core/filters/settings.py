"""A source's settings for the language and quality stages."""

from lake_core.settings.section import Content


class FilterSettings(Content):
    languages: tuple[str, ...] = ()
    quality: str = "gopher"
