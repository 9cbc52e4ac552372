"""`lake browse`: a local page for reading kept and removed documents. It has no script."""
