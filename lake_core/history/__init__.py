"""The record of every change: a signed hash chain in storage, of which the catalog is an index."""
