"""The part of Iceberg's REST protocol that registers and loads tables, on loopback, over pyiceberg's SQL catalog."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

from pyiceberg import exceptions
from pyiceberg.catalog.sql import SqlCatalog

TOKEN = "hunter2"
_STATUSES = {
    exceptions.NoSuchNamespaceError: 404,
    exceptions.NoSuchTableError: 404,
    exceptions.NamespaceAlreadyExistsError: 409,
    exceptions.TableAlreadyExistsError: 409,
    exceptions.UnauthorizedError: 401,
    exceptions.ServiceUnavailableError: 503,
}


class RestServer(HTTPServer):
    """A context manager. `properties` tell it how to read the tables' files."""

    is_down = False
    overwrites = True  # older servers ignore the field that asks for it

    def __init__(self, folder, **properties):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.catalog, self.requests = SqlCatalog("rest", uri=f"sqlite:///{folder}/rest.db", **properties), []

    @property
    def uri(self):
        return f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.catalog.close()


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.requests.append(f"{self.command} {self.path}")
        try:
            status, answer = 200, self.route([unquote(part) for part in urlsplit(self.path).path.split("/")[2:]], sent)
        except Exception as error:
            status = _STATUSES.get(type(error), 500)
            answer = {"error": {"message": str(error), "type": type(error).__name__, "code": status}}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = serve

    def route(self, path, sent):
        catalog = self.server.catalog
        if self.server.is_down:
            raise exceptions.ServiceUnavailableError("down for now")
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise exceptions.UnauthorizedError("no such token")
        match self.command, path:
            case "GET", ["config"]:
                return {"defaults": {}, "overrides": {}}
            case "POST", ["namespaces"]:
                catalog.create_namespace(tuple(sent["namespace"]))
                return sent
            case "GET", ["namespaces", namespace]:
                return {"namespace": [namespace], "properties": catalog.load_namespace_properties(namespace)}
            case "GET", ["namespaces", namespace, "tables"]:
                return {"identifiers": [{"namespace": [n], "name": name} for n, name in catalog.list_tables(namespace)]}
            case "POST", ["namespaces", namespace, "register"]:
                table = namespace, sent["name"]
                if sent.get("overwrite") and self.server.overwrites and table in catalog.list_tables(namespace):
                    catalog.drop_table(table)
                return _described(catalog.register_table(table, sent["metadata-location"]))
            case "GET", ["namespaces", namespace, "tables", name]:
                return _described(catalog.load_table((namespace, name)))
            case "DELETE", ["namespaces", namespace, "tables", name]:
                assert "purgeRequested=False" in self.path
                return catalog.drop_table((namespace, name))
        raise NotImplementedError(self.path)

    def log_message(self, *_):
        pass


def _described(table):
    return {"metadata-location": table.metadata_location, "metadata": json.loads(table.metadata.model_dump_json())}
