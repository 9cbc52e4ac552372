"""`lake ui`: Dagster's web server behind a token, its daemon and its code server."""
