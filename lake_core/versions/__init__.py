"""Publishing numbered versions, and answering questions about them."""
