"""The twelve items that California's AB 2013 asks for."""

from lake_core.base.markdown import as_table
from lake_core.reports.disclosure.facts import Facts
from lake_core.reports.disclosure.wording import answer, by_source, item, listed, opening, periods


def california_disclosure(facts: Facts) -> str:
    sources = facts.sources
    types = [(s.name, s.settings.modality, s.settings.kind) for s in sources]
    labels = sorted({column for version in facts.versions for table in version.labels for column in table.columns})
    synthetic = [
        (s.name, answer(s.settings.about.obtained and s.settings.about.obtained == "synthetic")) for s in sources
    ]
    items = {
        "Sources or owners": [by_source(sources, owner="Owner", description="Description", url="Link")],
        "How the data furthers the system's purpose": [by_source(sources, purpose="Purpose")],
        "Number of data points": [
            as_table(("Source", "Documents", "Tokens"), [(s.name, s.documents, s.tokens) for s in sources])
        ],
        "Types of data points": [
            as_table(("Source", "Modality", "Kind"), types),
            item("Labels", ", ".join(labels) or "none") + "\n" + item("Languages", listed(facts.counted("language"))),
        ],
        "Copyright, trademark or patent": [
            by_source(sources, copyrighted="Protected", license="Licence"),
            item("Documents by licence", listed(facts.counted("license"))),
        ],
        "Purchased or licensed": [by_source(sources, purchased_or_licensed="Purchased or licensed")],
        "Personal information": [
            by_source(sources, personal_information="Includes it"),
            item("Found by screening, which can miss some", listed(facts.stage_counts("screened"))),
        ],
        "Aggregate consumer information": [by_source(sources, aggregate_consumer_information="Includes it")],
        "Cleaning and processing": [
            item("Records removed, by rule", listed(facts.removed)) + "\n" + item("Its purpose for the system", None)
        ],
        "Period of collection": [periods(sources), item("Whether collection goes on", None)],
        "Date of first use": [item("The first recorded training run began", facts.first_used)],
        "Synthetic data": [as_table(("Source", "Synthetic"), synthetic)],
    }
    blocks = opening("Training data disclosure under AB 2013", facts)
    for number, (title, own) in enumerate(items.items(), 1):
        blocks += [f"## {number}. {title}", *own]
    return "\n\n".join(blocks) + "\n"
