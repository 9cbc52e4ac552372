"""A lake that many people write to: checkouts against the settings of record, and decisions on candidates."""
