"""From the XML of a Word document to its text."""
