"""Setting a lake up, and checking its storage, catalog, engine and permissions."""
