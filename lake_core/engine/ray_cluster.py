"""Finding the Ray cluster and joining it, or starting a private one where there is none."""

import json
import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from lake_core.base.progress import log
from lake_core.base.tasks import WORKER_ENVIRONMENT
from lake_format.errors import LakeError, MissingExtraError, SettingsError

# Ray shows a job's environment in its logs and dashboard, so no secret is among these. Nodes have their own keys.
_PASSED_ON = (
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_EC2_METADATA_DISABLED",
    "STORAGE_EMULATOR_HOST",
    "LAKE_DEBUG",
)
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}


class ClusterError(LakeError):
    """The Ray cluster could not be reached, or could not run a task."""


def private_environment(home: Path) -> dict[str, str]:
    """For a cluster that stays on loopback, reports nothing, and is closed to this machine's other users."""
    # A head node that finds no such file asks the cloud metadata addresses where it runs, even with reports off.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return _QUIET | {
        "HOME": str(home),
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # not a URL, or it would still report that reports are off
        "RAY_TMPDIR": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def answers(address: str) -> bool:
    """Ray itself would try for many minutes."""
    host, _, port = address.rpartition(":")
    with suppress(OSError, ValueError, OverflowError), socket.create_connection((host.strip("[]"), int(port)), 5):
        return True
    return False


def unreachable(address: str) -> ClusterError:
    return ClusterError(
        f"The Ray cluster at {address} does not answer. Check that its head node is running, and `ray.address` "
        "in lake.yaml or RAY_ADDRESS. With `engine: local` the work is done on this machine."
    )


def find_cluster(wanted: str | None) -> str | None:
    """The head node's address. None if no cluster was asked for and this machine is part of none."""
    wanted = wanted or os.environ.get("RAY_ADDRESS")
    if wanted and "://" in wanted:
        raise SettingsError("RAY_ADDRESS must be the head node's HOST:PORT. Run `lake` on a node of the cluster.")
    if wanted and wanted != "auto":
        if not answers(wanted):
            raise unreachable(wanted)
        return wanted
    folder = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    with suppress(OSError):  # `ray start` leaves the address here
        if answers(found := Path(folder, "ray", "ray_current_cluster").read_text().strip()):
            return found
    if wanted:
        raise ClusterError("No Ray cluster is running on this machine. Join one with `ray start --address HOST:PORT`.")
    return None


@contextmanager
def joined(wanted: str | None) -> Iterator[str]:
    """Connect this process to the cluster, and give the head node's address."""
    if find_spec("ray") is None:
        raise MissingExtraError.of("ray", "`engine: ray`")
    address = find_cluster(wanted)
    variables = WORKER_ENVIRONMENT | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    for name in _set_by_job():
        variables.pop(name, None)
    with ExitStack() as stack:
        if address is None:
            log.warning("No Ray cluster was named or found, so one runs on this machine alone. Set `ray.address`.")
            variables["HOME"] = str(Path.home())
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True)))
            stack.enter_context(_environment(private_environment(home)))
        else:
            stack.enter_context(_environment(_QUIET))
        import ray

        stack.callback(ray.shutdown)
        head = _connect(address, variables)
        if address is None:
            os.environ["HOME"] = variables["HOME"]  # only Ray's own processes were to have the other
        yield head


def _set_by_job() -> Iterable[str]:
    """The variables that `ray job submit` gives all workers. Ray refuses a driver that sets one of them again."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR") or "{}")
    return (job.get("runtime_env") or {}).get("env_vars") or ()


def _connect(address: str | None, variables: Mapping[str, str]) -> str:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        context = ray.init(
            address or "local",
            runtime_env={"env_vars": dict(variables)},
            include_dashboard=False,
            logging_level="error",
            log_to_driver=False,  # standard output may be JSON
        )
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ClusterError(
            f"Cannot join the Ray cluster at {address or 'this machine'}: {cause}. Run `lake` on one of its nodes, "
            "with the same versions of Ray and Python, and with its RAY_AUTH_MODE and token."
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray sets its own
    return context.address_info["gcs_address"]


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
