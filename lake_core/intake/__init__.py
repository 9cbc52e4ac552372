"""From files in the inbox to documents: landing drops and reading their formats."""
