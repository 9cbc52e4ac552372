"""Finding documents that contain an item of an eval set."""
