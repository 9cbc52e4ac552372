"""`lake demo`: the whole story on sample data."""

DEMO_FOLDER = "demo-lake"
