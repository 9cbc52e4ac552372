"""Copies of a version in other tools' formats."""

from lake_core.exports.export import FORMATS, Export, export_version, format_named

__all__ = ["FORMATS", "Export", "export_version", "format_named"]
