"""Erasing again the stored answers that a backup has brought back."""

from datetime import datetime
from functools import partial

from lake_core.audit.repair.findings import Scrub
from lake_core.erasure import journal
from lake_core.erasure.answers import AnswerFiles, answer_files, erase_from_files, files_with_erased
from lake_core.runtime.answers import written_at


def mend_answers(scrub: Scrub) -> None:
    """A file that is newer than an erasure is left alone: it may have the answer of a group that was made again."""
    history = scrub.lake.history
    if not answer_files(history.zones.raw):
        return
    for id in (id for id, is_done in journal.erasures(history).items() if is_done):
        with scrub.despite_damage():
            every = answer_files(history.zones.raw)
            request = journal.read_request(history, id)
            until = datetime.fromisoformat(request.requested).timestamp()
            older = [AnswerFiles(one.store, [key for key in one.keys if written_at(key) < until]) for one in every]
            search = partial(files_with_erased, frozenset(request.answers), request.tombstones)
            for back in scrub.engine.map("checking stored answers", search, [one for one in older if one.keys]):
                if back.keys:
                    problem = f"{back.store.url(back.where)} has answers again that erasure {id} took out."
                    scrub.found(
                        "erased",
                        problem,
                        partial(erase_from_files, frozenset(request.answers), request.tombstones, back),
                    )
