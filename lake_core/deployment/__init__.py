"""A lake on S3, PostgreSQL and Ray: its settings, its permissions and checking its set-up."""
