import pytest

from tests.support import missing, need_module
from tests.support.clouds import azurite, gcs, place  # noqa: F401
from tests.support.minio import bucket, free_port, identity, minio  # noqa: F401
from tests.support.postgres import find_postgres, running_postgres
from tests.support.ray_cluster import running_ray


@pytest.fixture(scope="session")
def postgres():
    need_module("psycopg2")
    if not find_postgres():
        missing("PostgreSQL is not installed: run scripts/install-services")
    with running_postgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    """The URL of an empty database."""
    return postgres.url(postgres.new_database())


@pytest.fixture(scope="session")
def ray_nodes(minio):  # noqa: F811
    need_module("ray")
    # The keys alone: the nodes must learn the endpoint from the driver. Theirs leads to a closed port.
    with running_ray(minio.environment | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}) as cluster:
        yield cluster


@pytest.fixture
def cluster(ray_nodes, monkeypatch):
    for name, value in ray_nodes.environment.items():
        monkeypatch.setenv(name, value)
    return ray_nodes
