"""From raw files to documents."""
