"""Finding the published zone from whatever the user calls the lake."""

import os

from lake_format.envelope import PublicKey
from lake_format.errors import AccessDeniedError, MissingObjectError, UsageError
from lake_format.published import LAKE_FILE, Published
from lake_format.storage import open_store

# In a lake folder whose storage is elsewhere: one line, the published zone's URL.
POINTER_FILE = ".published"

Location = str | os.PathLike[str]


def find_published(lake: Location | None = None, public_key: Location | bytes | None = None) -> Published:
    """`lake` is a lake folder, a storage root or a published zone; by default LAKE_HOME, else the current folder."""
    store = open_store(lake or os.environ.get("LAKE_HOME") or ".")
    zones = [store.child("published"), store]
    if (folder := store.local_path()) and store.exists(POINTER_FILE):
        zones = [open_store(store.read(POINTER_FILE).decode().strip(), folder)]
    denied = None
    for zone in zones:
        try:
            Published(zone).info()
        except MissingObjectError:
            continue
        except AccessDeniedError as error:  # also S3's answer about a missing key, to one who may not list
            denied = denied or error
        else:
            return Published(zone, None if public_key is None else PublicKey.load(public_key))
    raise denied or UsageError(
        f"There is no lake at {zones[-1].url()}: it has no {LAKE_FILE} or published/{LAKE_FILE}. "
        "Pass `lake=` a lake folder, its storage root or its published zone, or set LAKE_HOME."
    )
