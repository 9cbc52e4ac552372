"""A source's `opt_outs` settings."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from lake_core.settings.section import ONE_OR_MORE, Section

# The agents under which makers of models, and of the crawls that they train on, ask for pages or for permission.
AI_CRAWLERS = (
    "AI2Bot", "Amazonbot", "anthropic-ai", "Applebot-Extended", "Bytespider", "CCBot", "ClaudeBot",
    "cohere-training-data-crawler", "Google-Extended", "GPTBot", "meta-externalagent",
)  # fmt: skip


class OptOutSettings(Section):
    action: Annotated[
        Literal["honor", "mark", "ignore"], BeforeValidator(lambda word: "honor" if word == "honour" else word)
    ] = "honor"
    """`honor` removes the pages that have opted out. `mark` keeps them, and says why in the column `opt_out`. `ignore`
    does not look for opt-outs."""
    crawlers: Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)] = AI_CRAWLERS
    """A page counts as opted out if its site's robots.txt forbids it to any of these crawlers."""
    domains: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Files that list domains which have opted out, written like [block lists](filters.md#block-lists)."""
    robots: str | None = None
    """A folder of robots.txt files to apply, each named `HOST.txt` or `HOST/robots.txt`."""

    @model_validator(mode="before")
    @classmethod
    def _from_action(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"action": value}
