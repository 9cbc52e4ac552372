"""The SQL catalog: rows per drop, version and run, never per document."""
