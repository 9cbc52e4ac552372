"""The twelve items that California's AB 2013 asks for."""

from lake_core.base.markdown import as_table
from lake_core.reports.disclosure.facts import Facts, counted_in, removed_from
from lake_core.reports.disclosure.wording import (
    answer,
    by_source,
    by_version,
    item,
    listed,
    not_screened,
    opening,
    periods,
)


def california_disclosure(facts: Facts) -> str:
    sources = facts.sources
    types = [(s.name, s.settings.modality, s.settings.kind) for s in sources]
    labels = sorted({column for version in facts.versions for table in version.labels for column in table.columns})
    synthetic = [(s.name, answer(s.about.obtained and s.about.obtained == "synthetic")) for s in sources]
    made = [source for source in sources if source.settings.from_dataset]
    items = {
        "Sources or owners": [by_source(sources, owner="Owner", description="Description", url="Link")],
        "How the data furthers the system's purpose": [by_source(sources, purpose="Purpose")],
        "Number of data points": [
            as_table(("Source", "Documents", "Tokens"), [(s.name, s.documents, s.tokens) for s in sources])
        ],
        "Types of data points": [
            as_table(("Source", "Modality", "Kind"), types),
            item("Labels", ", ".join(labels) or "none") + "\n" + item("Languages", listed(facts.languages)),
        ],
        "Copyright, trademark or patent": [
            by_source(sources, copyrighted="Protected", license="Licence"),
            item("Documents by licence", listed(facts.licenses)),
        ],
        "Purchased or licensed": [by_source(sources, purchased_or_licensed="Purchased or licensed")],
        "Personal information": [
            by_source(sources, personal_information="Includes it"),
            by_version(facts, "Found by screening, which can miss some", lambda one: counted_in(one, "screened")),
            not_screened(facts),
        ],
        "Aggregate consumer information": [by_source(sources, aggregate_consumer_information="Includes it")],
        "Cleaning and processing": [
            by_version(facts, "Records removed, by rule", removed_from),
            item("Its purpose for the system", None),
        ],
        "Period of collection": [periods(sources), item("Whether collection goes on", None)],
        "Date of first use": [item("The first recorded training run began", facts.first_used)],
        "Synthetic data": [
            as_table(("Source", "Synthetic"), synthetic),
            *([by_source(made, description="How it was made")] if made else []),
        ],
    }
    blocks = opening("Training data disclosure under AB 2013", facts)
    for number, (title, own) in enumerate(items.items(), 1):
        blocks += [f"## {number}. {title}", *own]
    return "\n\n".join(blocks) + "\n"
