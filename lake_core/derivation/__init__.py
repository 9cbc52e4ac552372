"""Making a source's drops from a published version. Start at `derive.derive`."""
