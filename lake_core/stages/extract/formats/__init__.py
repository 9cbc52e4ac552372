"""One reader per file format. Each yields raw records in order; `reading` numbers them."""
