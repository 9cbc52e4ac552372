from tests.support.minio import bucket, minio  # noqa: F401
