"""From the characters that a PDF draws to the text that a person reads."""
