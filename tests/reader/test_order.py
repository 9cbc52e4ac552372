"""Order 2: sources by their share, large batches, phases, upsampling and validation streams."""

from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lake_format.errors import UsageError
from lake_format.storage import LocalStore
from lake_reader import lanes, open_version
from lake_reader.seen import documents_in_steps, steps_of_document
from lake_reader.settings import StreamSettings
from tests.support.versions import EOS, Zone, make_rows


@pytest.fixture
def zone(tmp_path):
    return Zone(LocalStore(tmp_path / "published", durable=False))


def read(version, seq_len, global_batch, steps=None, world_size=1, **options):
    streams = [
        version.tokens(seq_len, global_batch, rank=r, world_size=world_size, **options) for r in range(world_size)
    ]
    return np.concatenate([np.stack(list(islice(stream, steps))) for stream in streams], axis=1)


@pytest.mark.parametrize("sizes", [(700, 300), (400, 250, 150, 90, 60, 30, 15, 5), (50,) * 20])
@pytest.mark.parametrize("seed", [0, 1])
def test_each_source_keeps_its_share_over_any_hundred_steps(zone, sizes, seed):
    zone.publish("web", [zone.rows(count, f"s{n}") for n, count in enumerate(sizes)], group_bytes=4096)
    batches = read(open_version("web@1", zone.url), 8, 8, epochs=2, seed=seed)
    source = np.array([-1, *(int(zone.source_of[id][1:]) for id in zone.owner.values())])
    for number in range(len(sizes)):
        own, every = ((found.sum(axis=(1, 2))) for found in (source[batches] == number, batches != EOS))
        shares = np.convolve(own, np.ones(100), "valid") / np.convolve(every, np.ones(100), "valid")
        assert np.abs(shares - (source[1:] == number).mean()).max() < 0.015


@pytest.mark.parametrize("global_batch", [520, 1536])
def test_a_batch_with_more_rows_than_lanes_is_the_same_at_any_world_size(zone, global_batch):
    zone.publish("web", [zone.rows(300, "a"), zone.rows(200, "b")])
    zone.publish("code", [zone.rows(90, "code")])
    zone.mix("prod", {"web@1": 0.61, "code@1": 0.39})
    for ref in ("web@1", "prod@1"):
        version = open_version(ref, zone.url)
        whole = read(version, 2, global_batch, epochs=2)
        assert np.array_equal(read(version, 2, global_batch, world_size=8, epochs=2, start_step=3), whole[3:])
        last = version.tokens(2, global_batch, epochs=2, rank=global_batch - 3, world_size=global_batch)
        assert np.array_equal(np.stack(list(last))[:, 0], whole[:, -3])
    epoch = read(open_version("web@1", zone.url), 2, global_batch)
    assert len(np.unique(epoch[epoch != EOS])) == (epoch != EOS).sum()


def test_ranks_of_many_rows_read_each_group_about_once(zone):
    zone.publish("web", [zone.rows(1500) for _ in range(4)], group_bytes=4096)
    streams = [open_version("web@1", zone.url).tokens(2, 1024, rank=rank, world_size=8) for rank in range(8)]
    for stream in streams:
        sum(1 for _ in stream)
    groups = sum(shard.groups for shard in zone.published.manifest("web@1").shards)
    assert sum(stream.stats.requests - 4 for stream in streams) <= groups + 8 < 1.1 * groups


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Three parts with no end-of-text tokens, so that every token says whose it is."""
    zone, chance = Zone(LocalStore(tmp_path_factory.mktemp("parts"), durable=False)), np.random.default_rng(1)
    zone.part, zone.repeats, zone.id = [-1], [0], [None]
    shapes = [[("a", 1, 40), ("a", 3, 8), ("b", 1, 15), ("b", 2, 6)], [("c", 1, 30)], [("d", 2, 4), ("e", 1, 3)]]
    for part, shards in enumerate(shapes):
        tables = []
        for source, repeats, count in shards:
            edges = len(zone.part) + np.cumsum([0, *chance.integers(1, 30, count)])
            tables.append(make_rows([range(a, b) for a, b in pairwise(edges)], source))
            for row in sorted(tables[-1].to_pylist(), key=lambda row: np.frombuffer(row["tokens"], "<u4")[0]):
                for listed, value in ((zone.part, part), (zone.repeats, repeats), (zone.id, row["id"])):
                    listed += [value] * row["token_count"]
        zone.publish(f"p{part}", tables, group_bytes=256, repeats=[repeats for _, repeats, _ in shards])
    zone.part, zone.repeats = np.array(zone.part), np.array(zone.repeats)
    return zone


WEIGHTS = st.lists(st.sampled_from([0, 0, 0.05, 0.3, 0.5, 1]), min_size=3, max_size=3).filter(any)
PHASES = st.lists(st.tuples(st.integers(1, 2500), WEIGHTS), min_size=1, max_size=4)


@settings(max_examples=40)
@given(PHASES, st.sampled_from([1, 5, 8]), st.sampled_from([1, 2, 4]), st.integers(1, 4), st.integers(0, 9), st.data())
def test_no_token_comes_again_before_its_parts_pass_ends(parts, phases, seq_len, world_size, rows, seed, data):
    global_batch, size = world_size * rows, world_size * rows * seq_len
    phases[-1] = phases[-1][0] + 2 * size, phases[-1][1]
    manifest = parts.phased("mix", ["p0@1", "p1@1", "p2@1"], phases)
    version = open_version(manifest.name, parts.url)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lanes, "_MOST_LANES", data.draw(st.sampled_from([2, 256])))
        whole = read(version, seq_len, global_batch, seed=seed)
        stop, first = data.draw(st.integers(1, len(whole) - 1)), version.tokens(seq_len, global_batch, seed=seed)
        assert len(whole) == sum(tokens for tokens, _ in phases) // size
        list(islice(first, stop))
        resumed = [
            version.tokens(seq_len, global_batch, seed=seed, rank=r, world_size=world_size) for r in range(world_size)
        ]
        for stream in resumed:
            stream.load_state_dict(first.state_dict())
        assert np.array_equal(np.concatenate([list(stream) for stream in resumed], axis=1), whole[stop:])

        shape, steps = StreamSettings(seq_len=seq_len, global_batch=global_batch, seed=seed), range(stop // 2, stop + 1)
        named = documents_in_steps(parts.published, manifest, shape, steps)["id"].to_pylist()
        assert set(named) == {parts.id[token] for token in whole[steps].ravel()}
        id = parts.id[whole[stop, 0, 0]]
        due = [step for step in range(len(whole)) if id in {parts.id[token] for token in whole[step].ravel()}]
        assert steps_of_document(parts.published, manifest, shape, id, range(len(whole))) == due

    for part in range(3):
        own, counts = parts.part == part, np.zeros(len(parts.part), int)
        sequences = parts.repeats[own].sum() // seq_len
        if np.count_nonzero(phases[0][1]) == 1 and phases[0][1][part] and sequences > global_batch:
            sequences -= sequences % global_batch
        for batch in whole:
            np.add.at(counts, batch.ravel(), 1)
            begun = -(-counts[own].sum() // (sequences * seq_len))
            assert (counts[own] <= begun * parts.repeats[own]).all()
    ends = np.cumsum([0, *(tokens for tokens, _ in phases)]) // size
    for start, stop, (_, weights) in zip(ends, ends[1:], phases, strict=False):
        drawn = np.bincount(parts.part[whole[start:stop, :, 0]].ravel(), minlength=3)
        assert np.abs(drawn - np.array(weights) / sum(weights) * drawn.sum()).max() < 8


def test_an_epoch_reads_an_upsampled_document_as_often_as_it_says(parts):
    counts = Counter(read(open_version("p0@1", parts.url), 1, 1).ravel().tolist())
    assert counts == {token: parts.repeats[token] for token in np.flatnonzero(parts.part == 0)}


def test_a_phases_batches_do_not_depend_on_what_follows(parts):
    refs = ["p0@1", "p1@1", "p2@1"]
    short = parts.phased("mix", refs, [(320, [1, 0, 0]), (900, [0.2, 0.5, 0.3])])
    assert np.array_equal(
        read(open_version(short.name, parts.url), 4, 8, 10), read(open_version("p0@1", parts.url), 4, 8, 10)
    )


@pytest.mark.parametrize("order", [1, 2])
def test_validation_streams_cover_each_source_once(zone, order):
    zone.order = order
    held = [zone.rows(count, source, "validation") for source, count in (("a", 90), ("a", 20), ("b", 1))]
    manifest = zone.publish("web", [zone.rows(50, "a"), *held])
    version, rows = open_version("web@1", zone.url), {}
    for global_batch, world_size in ((4, 1), (4, 2), (600, 3)):
        ranks = [version.validation(16, global_batch, rank=rank, world_size=world_size) for rank in range(world_size)]
        assert list(ranks[0]) == ["a", "b"]
        for source, tables in (("a", held[:2]), ("b", held[2:])):
            labels = np.concatenate([[batch["labels"] for batch in streams[source]] for streams in ranks], axis=1)
            stored = np.concatenate(
                [np.frombuffer(one, "<u4") for table in tables for one in table["tokens"].to_pylist()]
            )
            assert (
                sorted(labels[labels != -100]) == sorted(stored) and (labels[:-1] != -100).sum() > labels[:-1].size - 16
            )
            assert np.array_equal(rows.setdefault((source, global_batch), labels), labels)
    shape = StreamSettings(seq_len=16, global_batch=4, split="validation", source="a")
    found = documents_in_steps(zone.published, manifest, shape, range(1000))["id"].to_pylist()
    assert sorted(found) == sorted(id for table in held[:2] for id in table["id"].to_pylist())
    with pytest.raises(UsageError, match="Choose from: train, validation"):
        version.validation(16, 4, split="test")


def test_as_dict_restarts_positions_and_learns_nothing_from_a_hole(zone):
    zone.publish("web", [rows := zone.rows(100)])
    before = list(open_version("web@1", zone.url).tokens(32, 4, as_dict=True))
    tokens = read(open_version("web@1", zone.url), 32, 4)
    for name in ("input_ids", "labels"):
        assert np.array_equal([batch[name] for batch in before], tokens) and before[0][name].dtype == np.int64
    positions = np.stack([batch["position_ids"] for batch in before])
    assert np.array_equal(positions[..., 1:], np.where(tokens[..., :-1] == EOS, 0, positions[..., :-1] + 1))
    assert not positions[..., 0].any()
    zone.erase("web@1", [id := zone.owner[tokens[3, 1].max()]])
    labels = np.stack([batch["labels"] for batch in open_version("web@2", zone.url).tokens(32, 4, as_dict=True)])
    assert set(labels[labels != tokens]) == {-100}
    assert (labels != tokens).sum() == rows["token_count"][rows["id"].to_pylist().index(id)].as_py()
