"""Changing the signing key."""

from lake_core.history.entries import Entry, Fact
from lake_core.history.keys import MissingKeyError, Signer
from lake_core.history.log import History
from lake_core.history.signatures import sign_versions
from lake_format.errors import UsageError


def change_key(history: History, *, lost: bool) -> Entry:
    """The old key signs over to the new one. If it is `lost` nothing does, and the history shows a break."""
    with history.locked() as head:
        try:
            old: Signer | None = history.signer(head)
        except MissingKeyError:
            if not lost:
                raise
            old = None
        if old and lost:
            raise UsageError(f"The key is not lost: {history.key_file.path} holds it. Use --rotate.")
        new = history.key_file.prepare_next()
        if old:
            history.write(head, old, Fact("rotate-key", new.public.id, {"new_key": new.public.raw.hex()}), {})
            # Anyone can name a public key. Only an entry that it signs shows that its holder stands by the history.
            entry = history.write(history.head(), new, Fact("accept-key", new.public.id), {})
        else:
            entry = history.write(head, new, Fact("replace-key", new.public.id, {"old_key": head.public_key}), {})
        history.key_file.promote()
        for earlier in history.entries():
            sign_versions(history.zones.published, new, earlier)
    return entry
