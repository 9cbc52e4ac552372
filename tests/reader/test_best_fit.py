"""Best-fit packing keeps the stream's promises."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from lake_format.errors import UsageError
from lake_reader import bundles, open_version
from lake_reader.best_fit import pack
from lake_reader.seen import documents_in_steps, steps_of_document
from lake_reader.settings import StreamSettings
from tests.support.versions import EOS

SEQ_LEN = 128


@pytest.fixture(autouse=True, params=[3000, 400_000], ids=["many bundles", "one bundle"])
def bundle_size(request, monkeypatch):
    monkeypatch.setattr(bundles, "_LEAST_TOKENS", request.param)
    monkeypatch.setattr(bundles, "_LEAST_ROWS", 1)
    bundles._KEPT.clear()


def stream(zone, ref="web@1", rows=4, seq_len=SEQ_LEN, **options):
    return open_version(ref, zone.url).tokens(seq_len, rows, **{"packing": "best_fit", "as_dict": True} | options)


def read(*given, **options):
    """Of the shape (steps, kind, rows, seq_len)."""
    return np.array([list(batch.values()) for batch in stream(*given, **options)])


def chunks(batches):
    """The tokens and labels of each document or part of one, with its step."""
    for step, (ids, labels, positions) in enumerate(batches):
        cuts = np.flatnonzero(positions.ravel() == 0)[1:]
        for own, learned in zip(np.split(ids.ravel(), cuts), np.split(labels.ravel(), cuts), strict=True):
            if own.any():
                yield step, own, learned
            else:
                assert set(learned) == {-100} or len(own) == 1  # padding, or a long document's last token


def test_each_length_goes_to_the_fullest_row_with_room():
    assert pack(np.array([2, 7, 5, 3, 4, 1]), 10, "split").rows.tolist() == [2, 0, 1, 0, 1, 1]


def test_an_epoch_has_every_document_once_and_whole(zone):
    found = list(chunks(batches := read(zone, rows=1)))
    assert all(np.array_equal(own, [*range(own[0], own[-2] + 1), EOS]) for _, own, _ in found)
    assert all(np.array_equal(own, labels) for _, own, labels in found)
    assert len(found) == len({zone.owner[own[0]] for _, own, _ in found}) == 1600
    stats = stream(zone).packing
    assert (stats.rows, stats.tokens) == (len(batches), sum(len(own) for _, own, _ in found)) and stats.fill > 0.96
    assert np.array_equal(list(stream(zone, rows=1, as_dict=False)), batches[:, 0])


def test_it_is_the_same_at_any_world_size_and_after_a_resume(zone):
    whole = read(zone, epochs=2)
    ranks = [read(zone, epochs=2, rank=rank, world_size=2) for rank in range(2)]
    assert np.array_equal(np.concatenate(ranks, axis=2), whole)
    assert not np.array_equal(whole[0], whole[len(whole) // 2])
    state, resumed = json.loads(json.dumps(stream(zone, start_step=70).state_dict())), stream(zone, epochs=2)
    resumed.load_state_dict(state)
    assert np.array_equal([batch["input_ids"] for batch in resumed], whole[70:, 0])
    with pytest.raises(UsageError, match="packing"):
        stream(zone, packing="concat").load_state_dict(state)


@pytest.mark.parametrize("way", ["split", "truncate", "drop"])
def test_longer_documents_are_treated_as_asked_and_counted(zone, way):
    rows = pa.Table.from_batches(open_version("web@1", zone.url).documents(["id", "token_count"])).to_pylist()
    lengths = {row["id"]: row["token_count"] for row in rows}
    due = {id: {"split": n, "truncate": min(n, 40), "drop": n * (n <= 40)}[way] for id, n in lengths.items()}
    found = Counter(
        zone.owner[token] for token in read(zone, rows=1, seq_len=40, long_documents=way)[:, 0].ravel() if token
    )
    assert found == Counter({id: n - (n == lengths[id]) for id, n in due.items()})
    stats = stream(zone, seq_len=40, long_documents=way).packing
    assert stats.long_documents == sum(n > 40 for n in lengths.values())
    assert stats.tokens_left_out == sum(lengths.values()) - sum(due.values())
    with pytest.raises(UsageError, match=f"{stats.long_documents} documents of web@1 are longer"):
        stream(zone, seq_len=40, long_documents="error")


def test_seen_is_exact_and_an_erasure_moves_nothing(zone):
    zone.publish("code", [zone.rows(90, "git"), zone.rows(40, "git")], repeats=[1, 3])
    zone.mix("both", {"web@1": 0.6, "code@1": 0.4})
    gone = sorted(zone.source_of)[::9]
    before = read(zone)
    mixed, settings = read(zone, "both@1"), StreamSettings(seq_len=SEQ_LEN, global_batch=4, packing="best_fit")

    def check(ref, batches):
        manifest, held = zone.published.manifest(ref), [(step, zone.owner[own[0]]) for step, own, _ in chunks(batches)]
        for step in (0, 33, len(batches) - 1):
            named = documents_in_steps(zone.published, manifest, settings, range(step, step + 1))["id"].to_pylist()
            assert set(named) == {id for at, id in held if at == step}
        for _, wanted in held[:: len(held) // 6]:
            steps = steps_of_document(zone.published, manifest, settings, wanted, range(len(batches)))
            assert steps == sorted({at for at, id in held if id == wanted})

    check("both@1", mixed)
    zone.erase("web@1", gone)
    check("web@2", after := read(zone, "web@2"))
    erased = np.isin(before[:, 0], [token for token, id in zone.owner.items() if id in set(gone)])
    assert np.array_equal(after[:, 0], np.where(erased, EOS, before[:, 0])) and erased.any()
    assert np.array_equal(after[:, 2], before[:, 2]) and set(after[:, 1][erased]) == {-100}


@pytest.mark.parametrize("packing", ["concat", "best_fit"])
@pytest.mark.parametrize("seq_len", [40, SEQ_LEN])
def test_labels_follow_the_stored_masks_beside_shards_that_have_none(zone, packing, seq_len):
    def masked(rows):
        masks = [(np.frombuffer(one, "<u4") % 3 == 0).tobytes() for one in rows["tokens"].to_pylist()]
        return rows.append_column("loss_mask", pa.array(masks))

    tables = [masked(zone.rows(70, "chat")), zone.rows(50), masked(zone.rows(70, "chat"))]
    zone.publish("tuning", tables, columns={"loss_mask": "binary"})
    zone.erase("tuning@1", tables[0]["id"].to_pylist()[::4])
    batches = read(zone, "tuning@2", seq_len=seq_len, packing=packing)
    ids, labels = (batches[:, kind][batches[:, 0] != EOS] for kind in (0, 1))
    is_chat = np.array([zone.source_of[zone.owner[token]] == "chat" for token in ids])
    assert np.array_equal(labels, np.where(is_chat & (ids % 3 != 0), -100, ids)) and not is_chat.all()
    rows = pa.Table.from_batches(open_version("tuning@2", zone.url).documents(["loss_mask", "token_count"])).to_pylist()
    assert Counter(row["loss_mask"] and len(row["loss_mask"]) == row["token_count"] for row in rows) == {
        True: 122,
        None: 50,
    }


def test_a_validation_stream_packs_the_whole_split(zone):
    [own] = open_version("web@1", zone.url).validation(SEQ_LEN, 4, packing="best_fit").values()
    assert len({zone.owner[ids[0]] for _, ids, _ in chunks([list(batch.values()) for batch in own])}) == 30


def test_wrong_settings_and_too_many_documents_are_refused(zone, monkeypatch):
    with pytest.raises(UsageError, match="'concat', 'best_fit'"):
        stream(zone, packing="bfd")
    monkeypatch.setattr(bundles, "MOST_DOCUMENTS", 100)
    with pytest.raises(UsageError, match="takes 100 documents"):
        stream(zone)
