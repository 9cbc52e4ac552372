"""Under the tests' environment, no cloud's library asks a metadata server for credentials."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import QUIET_ENVIRONMENT, need_module

_SEARCHES = {
    "boto3": "boto3.Session().get_credentials()",
    "google.auth": "google.auth.default()",
    "azure.identity": "azure.identity.DefaultAzureCredential().get_token('storage/.default')",
}
# Should a library ignore the variable that names its metadata server, the hook stops it before anything is sent.
_SCRIPT = """
import contextlib, os, sys

def keep_to_the_stand_in(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if tuple(address[:2]) != ("127.0.0.1", {port}):
            os._exit(3)

sys.addaudithook(keep_to_the_stand_in)
import {module}
with contextlib.suppress(Exception):
    {search}
"""


class _Refuser(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked += 1
        self.send_error(400)

    do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in():
    with HTTPServer(("127.0.0.1", 0), _Refuser) as server:
        server.asked = 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("module", _SEARCHES)
def test_a_search_for_credentials_asks_no_metadata_server(module, stand_in, tmp_path):
    need_module(module)
    host = f"127.0.0.1:{stand_in.server_port}"
    bare = {"HOME": str(tmp_path), "PATH": str(tmp_path), "GCE_METADATA_DETECT_RETRIES": "1"}
    bare |= dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), host)
    bare |= dict.fromkeys(("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AZURE_POD_IDENTITY_AUTHORITY_HOST"), f"http://{host}")
    script = _SCRIPT.format(port=stand_in.server_port, module=module, search=_SEARCHES[module])

    subprocess.run([sys.executable, "-c", script], env=bare | QUIET_ENVIRONMENT, check=True, timeout=120)
    assert stand_in.asked == 0
    subprocess.run([sys.executable, "-c", script], env=bare, check=True, timeout=120)
    assert stand_in.asked > 0
