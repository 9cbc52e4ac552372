"""What the forms have in common."""

from collections.abc import Callable, Iterable, Mapping

from lake_core.base.markdown import as_table, as_text
from lake_core.base.words import plural
from lake_core.publishing.card import exemptions, exemptions_in_words
from lake_core.reports.disclosure.facts import Facts, UsedSource
from lake_format.manifest import Manifest

OPEN = "TO BE FILLED IN BY A PERSON"


def answer(value: object) -> str:
    return (
        OPEN
        if value in (None, "unknown")
        else {True: "yes", False: "no"}[value]
        if isinstance(value, bool)
        else str(value)
    )


def item(label: str, value: object) -> str:
    return f"- {label}: {as_text(answer(value))}"


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items()) or "none"


def opening(title: str, facts: Facts) -> list[str]:
    blocks = [
        f"# {title}: {as_text(facts.subject)}",
        f"This is a draft from the lake's records, and no legal advice. Search it for “{OPEN}”.",
        "It covers " + (", ".join(as_text(one.name) for one in facts.versions) or "no version") + ", each in full, "
        "though a run may have read only a part. A document that several of them hold counts once.",
        *map(as_text, changes_since(facts)),
    ]
    if facts.unknown_parents:
        names = ", ".join(map(as_text, facts.unknown_parents))
        blocks.append(f"The lake has no record of the data behind {names}: {OPEN}.")
    return blocks


def changes_since(facts: Facts) -> list[str]:
    """Sentences on what was erased or withdrawn after publishing."""
    said = [
        f"Erasure {one.id}, on {one.day}, took {plural(one.records, 'record')} out of the lake. "
        f"It concerned {', '.join(one.versions)}."
        for one in facts.erasures
    ]
    said += [f"{name} was withdrawn on {day}." for name, day in facts.withdrawn.items()]
    return [*said, "The figures below are of the versions as they were published."] if said else []


def by_version(facts: Facts, title: str, counts: Callable[[Manifest], Mapping[str, int]]) -> str:
    """Versions may have been made from the same records in different ways, so their figures are not added up."""
    return as_table(("Version", title), [(version.name, listed(counts(version))) for version in facts.versions])


def not_screened(facts: Facts) -> str:
    rows = [(version.name, exemptions_in_words(exemptions([version])) or "nothing") for version in facts.versions]
    return as_table(("Version", "Exempt from screening"), rows)


def by_source(sources: Iterable[UsedSource], **columns: str) -> str:
    """A table of settings, each under its title. They are a source's own, or else under its `about`."""

    def value(source: UsedSource, name: str) -> str:
        if name in ("owner", "license"):
            return ", ".join(dict.fromkeys(answer(getattr(use.settings, name)) for use in source.uses))
        return answer(getattr(source.about, name))

    rows = [[source.name, *(value(source, name) for name in columns)] for source in sources]
    return as_table(("Source", *columns.values()), rows)


def periods(sources: Iterable[UsedSource]) -> str:
    """The day of landing is no day of collection, and only bounds it."""
    rows = [
        (
            s.name,
            answer(s.about.collected_from),
            answer(s.about.collected_until),
            " to ".join(s.landed),
        )
        for s in sources
    ]
    return as_table(("Source", "Collected from", "Collected until", "Landed in the lake"), rows)
