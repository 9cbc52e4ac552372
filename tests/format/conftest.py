from tests.support.clouds import azurite, gcs, place  # noqa: F401
from tests.support.minio import bucket, minio  # noqa: F401
