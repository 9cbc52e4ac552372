"""The `lineage` settings."""

from lake_core.settings.section import Section


class LineageSettings(Section):
    namespace: str = "lake"
