"""HTML from templates. Every value is escaped unless a template says otherwise."""

from functools import cache

import jinja2


@cache
def templates(*packages: str) -> jinja2.Environment:
    """Those that lie in these packages, and in this one, which has the style sheet."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name, "") for name in (*packages, "lake_core.reports")])
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
