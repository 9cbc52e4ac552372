"""The order of the stream of pictures. It needs no decoder; tests/core/publishing/test_decoding.py has the pixels."""

import hashlib
from collections import Counter

import pytest

from lake_format.errors import UsageError, WithdrawnError
from lake_format.storage import LocalStore
from lake_reader import open_version, watch
from lake_reader.seen import documents_in_steps, steps_of_document
from lake_reader.settings import StreamSettings
from tests.support.versions import Zone

pytestmark = pytest.mark.filterwarnings("ignore:Pictures of")


@pytest.fixture(params=[1, 2], ids="order{}".format)
def album(tmp_path, request):
    """photos@1: 1,000 training pictures of two sources in groups of about 16, and 45 for validation."""
    zone = Zone(LocalStore(tmp_path / "lake" / "published", durable=False), order=request.param)
    tables = [zone.pictures(50, source) for source in ["street"] * 15 + ["studio"] * 5]
    zone.publish("photos", [*tables, zone.pictures(45, "street", "validation")], modality="image")
    return zone


def opened(zone, ref="photos@1", global_batch=96, **options):
    return open_version(ref, zone.url).images(global_batch=global_batch, decode=False, **options)


def ids(stream):
    return [batch["id"] for batch in stream]


def test_an_epoch_repeats_no_picture_leaves_out_less_than_a_batch_and_keeps_each_with_its_caption(album):
    batches = list(opened(album, epochs=2))
    epochs = [[id for batch in batches[at : at + 10] for id in batch["id"]] for at in (0, 10)]

    assert len(batches) == 20 and [len(set(epoch)) for epoch in epochs] == [960, 960]
    assert set(epochs[0]) != set(epochs[1]) and ids(opened(album, seed=1)) != ids(opened(album))
    for batch in batches:
        assert [bytes(file).decode() for file in batch["images"]] == batch["text"] and batch["present"].all()
        assert 16 <= sum(album.source_of[id] == "studio" for id in batch["id"]) <= 32


@pytest.mark.parametrize("global_batch, world_size", [(96, 2), (96, 3), (96, 8), (6, 3), (300, 4)])
def test_the_ranks_batches_joined_are_the_same_at_every_world_size(album, global_batch, world_size):
    options = {"global_batch": global_batch, "epochs": 2}
    ranks = [ids(opened(album, rank=rank, world_size=world_size, **options)) for rank in range(world_size)]

    assert [[id for own in step for id in own] for step in zip(*ranks, strict=True)] == ids(opened(album, **options))


def test_a_state_resumes_at_another_world_size_and_reads_only_what_is_left(album):
    whole, first = opened(album), opened(album, world_size=2)
    expected = ids(whole)
    for _ in range(9):
        next(first)
    resumed = opened(album)
    resumed.load_state_dict(first.state_dict())

    assert ids(resumed) == expected[9:]
    assert resumed.stats.bytes_read < whole.stats.bytes_read / 2


@pytest.mark.filterwarnings("ignore:Tokens of")
def test_a_token_streams_state_is_refused(album):
    with pytest.raises(UsageError, match="`unit` was the default and is now 'images'"):
        opened(album).load_state_dict(open_version("photos@1", album.url).tokens(1, 96).state_dict())


def test_the_order_never_changes(album):
    read = ids(opened(album, global_batch=96, seed=7, epochs=2))

    assert hashlib.sha256(repr(read).encode()).hexdigest()[:16] == "deec270fc462a3e3"


def test_a_mix_reads_pictures_by_weight_and_by_phase(album):
    album.publish("art", [album.pictures(50, "museum") for _ in range(4)], modality="image")
    album.mix("both", {"photos@1": 0.6, "art@1": 0.4}, modality="image")
    album.phased("turns", ["photos@1", "art@1"], [(200, [1.0, 0.0]), (300, [0.5, 0.5])], modality="image")

    def from_the_museum(ref):
        return [sum(album.source_of[id] == "museum" for id in own) for own in ids(opened(album, ref, 100))]

    assert from_the_museum("both@1") == [40] * 12
    assert from_the_museum("turns@1") == [0, 0, 50, 50, 50]


def test_upsampled_pictures_come_as_often_as_they_are_to(album):
    album.publish("often", [album.pictures(40), album.pictures(20, "rare")], repeats=[1, 3], modality="image")
    counts = Counter(id for own in ids(opened(album, "often@1", 10)) for id in own)

    assert Counter((album.source_of[id], count) for id, count in counts.items()) == {("photos", 1): 40, ("rare", 3): 20}


def test_a_successor_has_the_same_batches_with_blanks_where_erased_pictures_stood(album):
    before = ids(opened(album, epochs=2))
    a_whole_shard = open_version("photos@1", album.url).documents(["id"], batch_size=50)
    erased = {*before[0][:5], *before[7][40:], *next(a_whole_shard)["id"].to_pylist()}
    album.erase("photos@1", erased)

    after = list(opened(album, "photos@2", epochs=2))

    assert [batch["id"] for batch in after] == [[None if id in erased else id for id in own] for own in before]
    for batch in after:
        assert batch["present"].tolist() == [file is not None for file in batch["images"]]
        assert batch["present"].tolist() == [bool(text) for text in batch["text"]]


@pytest.mark.parametrize("follows", [False, True])
def test_a_running_stream_stops_at_an_erasure_or_follows_it(album, monkeypatch, follows):
    monkeypatch.setattr(watch, "TRUST_SECONDS", -1)
    expected, stream = ids(opened(album, epochs=3)), opened(album, epochs=3, follow_erasures=follows)
    next(stream)
    erased = set(expected[25])
    album.erase("photos@1", erased)

    if follows:
        assert ids(stream)[-5:] == [[None if id in erased else id for id in own] for own in expected[-5:]]
        assert stream.version == "photos@2"
    else:
        with pytest.raises(WithdrawnError, match="photos@2"):
            ids(stream)


@pytest.mark.parametrize("ref", ["photos@2", "both@1"])
def test_the_indexes_say_exactly_which_pictures_each_step_read(album, ref):
    album.erase("photos@1", set(ids(opened(album))[3][::3]))
    album.publish("art", [album.pictures(50, "museum")], modality="image")
    album.mix("both", {"photos@2": 0.7, "art@1": 0.3}, modality="image")
    read = ids(opened(album, ref, 64, seed=3, epochs=2))
    where = (
        album.published,
        album.published.manifest(ref),
        StreamSettings(unit="images", seq_len=1, global_batch=64, seed=3),
    )

    for step, own in enumerate(read):
        assert set(documents_in_steps(*where, range(step, step + 1))["id"].to_pylist()) == set(own) - {None}
    for id in filter(None, read[5][::7]):
        assert steps_of_document(*where, id, range(len(read))) == [at for at, own in enumerate(read) if id in own]


def test_validation_gives_every_picture_once_and_pads_the_last_batch(album):
    version = open_version("photos@1", album.url)
    ranks = [version.validation_images(global_batch=20, decode=False, rank=rank, world_size=2) for rank in range(2)]
    batches = [batch for own in ranks for batch in own["street"]]
    stored = [id for batch in version.documents(["id"], "validation") for id in batch["id"].to_pylist()]

    assert len(batches) == 6 and sum(batch["present"].sum() for batch in batches) == 45
    assert sorted(id for batch in batches for id in batch["id"] if id) == sorted(stored)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"global_batch": 2000}, "has 1,000 pictures, and `global_batch` is 2,000"),
        ({"size": 0}, "`size` must be a whole number of at least 1"),
        ({"size": (224, 224, 3)}, "`size` must be a whole number"),
        ({"size": 100_000}, "8,192 pixels at most"),
        ({"crop": "centre"}, "'center' or 'random'"),
        ({"flip": True}, "Leave out `crop` and `flip`"),
        ({"columns": ["txet"]}, "no column 'txet'.*text"),
        ({"ref": "words@1"}, "words@1 has no pictures"),
    ],
)
def test_wrong_arguments_are_refused_at_once(album, options, message):
    album.publish("words", [album.rows(200)])

    with pytest.raises(UsageError, match=message):
        opened(album, **options)
