"""The published format, storage access and errors: what writers and readers must agree on."""
