"""The services that the tests use, for a developer to try a lake on. Their data goes when they stop."""

import shlex
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.clouds import has_azurite, running_azurite, running_gcs
from tests.support.minio import find_minio, running_minio
from tests.support.postgres import find_postgres, running_postgres
from tests.support.ray_cluster import running_ray

_READY = """The services are running, until Ctrl-C. In another terminal:

  . {file}

and in a lake's lake.yaml:

  storage: {buckets[0]}/lake    # or {buckets[1]}/lake, or {buckets[2]}/lake
  catalog: ${{LAKE_CATALOG}}
  engine: ray
"""


def main():
    if not (find_minio() and find_postgres() and has_azurite()):
        raise SystemExit("Run scripts/install-services first.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lake-services-")))
        minio = stack.enter_context(running_minio(folder))
        clouds = [minio, stack.enter_context(running_gcs(folder)), stack.enter_context(running_azurite(folder))]
        reaching = {name: value for cloud in clouds for name, value in cloud.environment.items()}
        postgres = stack.enter_context(running_postgres())
        cluster = stack.enter_context(running_ray(reaching))
        variables = reaching | cluster.environment | {"LAKE_CATALOG": postgres.url(postgres.new_database())}
        (folder / "env").write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in variables.items()))
        print(_READY.format(file=folder / "env", buckets=[cloud.new_bucket() for cloud in clouds]), flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
