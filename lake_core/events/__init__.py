"""OpenLineage events of builds, and their delivery."""
