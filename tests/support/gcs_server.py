"""gcp-storage-emulator, with what it lacks of the JSON API: conditions, versions, pages and errors with a cause.

Run it as `python -m tests.support.gcs_server PORT`. A bucket is made with its `versioning`, `softDeletePolicy`, and
`denied`, which lists the actions that get a 403.
"""

import json
import logging
import sys
import threading
from functools import partial
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from gcp_storage_emulator import server
from gcp_storage_emulator.handlers import buckets, objects
from gcp_storage_emulator.storage import Storage

_ACTIONS = {objects.ls: "list", objects.get: "read", objects.download: "read", objects.delete: "delete"}
_ACTIONS |= dict.fromkeys((objects.insert, objects.upload_partial, objects.rewrite), "write")


class Refusal(Exception):
    pass


class VersionedStorage(Storage):
    def __init__(self):
        super().__init__(use_memory_fs=True)
        self.old, self.lock = {}, threading.Lock()  # by bucket, name and generation

    def _write_config_to_file(self):
        pass  # it would serialize all metadata at each write

    def retire(self, bucket, name):
        if (present := self.live(bucket, name)) and self.buckets[bucket].get("versioning", {}).get("enabled"):
            retired = present | {"timeDeleted": present["updated"]}
            self.old[bucket, name, present["generation"]] = retired, self.get_file(bucket, name)

    def live(self, bucket, name):
        return self.objects.get(bucket, {}).get(name)

    def create_file(self, bucket_name, file_name, *rest):
        self.retire(bucket_name, file_name)
        super().create_file(bucket_name, file_name, *rest)


def answer(handler, request, response, storage):
    sent = request.data  # a refused request is read too, as the connection stays open
    query = {name: values[0] for name, values in request.query.items()}
    with storage.lock:
        try:
            _answer(handler, request, response, storage, sent, query)
        except Refusal as refusal:
            response.status = HTTPStatus(refusal.args[0])
            response.json({"error": {"code": refusal.args[0], "message": refusal.args[1]}})


def _answer(handler, request, response, storage, sent, query):
    if handler is buckets.insert:
        handler(request, response, storage)
        storage.buckets[sent["name"]].update(sent)
        return None
    bucket, name = request.params["bucket_name"], request.params.get("object_id")
    if bucket not in storage.buckets:
        raise Refusal(404, "The specified bucket does not exist.")
    if _ACTIONS.get(handler, "inspect") in storage.buckets[bucket].get("denied", ()):
        raise Refusal(403, "Permission denied.")
    if handler is objects.insert:
        name = sent.get("meta", sent)["name"]
    elif handler is objects.upload_partial:
        name = storage.resumable[query["upload_id"]]["name"]
    present, is_reading = storage.live(bucket, name), _ACTIONS.get(handler) == "read"
    generation = present["generation"] if present else "0"
    wanted = query.get("ifGenerationMatch", query.get("ifSourceGenerationMatch", generation))
    if wanted != generation and (present or not is_reading):
        raise Refusal(412, "At least one of the pre-conditions you specified did not hold.")
    if query.get("generation", generation) != generation:
        if (old := (bucket, name, query["generation"])) not in storage.old:
            raise Refusal(404, "No such object.")
        return response.write_file(storage.old[old][1]) if is_reading else storage.old.pop(old)
    start = request.get_header("range", "").removeprefix("bytes=").partition("-")[0]
    if present and start and int(start) >= int(present["size"]):
        raise Refusal(416, "Request range not satisfiable")
    if handler is objects.delete and "generation" not in query:
        storage.retire(bucket, name)
    handler(request, response, storage)
    if handler is objects.download and present and present.get("contentEncoding"):
        response["Content-Encoding"] = present["contentEncoding"]
    if handler is objects.ls:
        response.json(_page(json.loads(response._content), storage, bucket, query))
    return None


def _page(listing, storage, bucket, query):
    items = listing["items"]
    if query.get("versions", "").lower() == "true":
        prefix = query.get("prefix", "")
        items += [one for (b, name, _), (one, _) in storage.old.items() if b == bucket and name.startswith(prefix)]
    every = {f"{one['name']}\0{one['generation']}": one for one in items} | {one: one for one in listing["prefixes"]}
    after = bytes.fromhex(query.get("pageToken", "")).decode()
    names, most = sorted(name for name in every if name > after), int(query.get("maxResults", 1000))
    chosen = [every[name] for name in names[:most]]
    page = {"items": [c for c in chosen if isinstance(c, dict)], "prefixes": [c for c in chosen if isinstance(c, str)]}
    return page | ({"nextPageToken": names[most - 1].encode().hex()} if len(names) > most else {})


class Handler(server.RequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True


class Server(ThreadingHTTPServer):
    request_queue_size = 256


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    for _, handlers in server.HANDLERS:
        for method, handler in handlers.items():
            if handler in (*_ACTIONS, buckets.insert, buckets.get):
                handlers[method] = partial(answer, handler)
    Server(("127.0.0.1", int(sys.argv[1])), partial(Handler, VersionedStorage())).serve_forever()
