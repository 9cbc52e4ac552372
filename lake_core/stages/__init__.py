"""The stages, a folder each, and the registry that puts them in order."""
