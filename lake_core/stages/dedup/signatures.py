"""Step 1: each document's signature, as the keys of the buckets that it falls into."""

import numpy as np
import xxhash

from lake_core.runtime.buffers import as_buffers, id_numbers
from lake_core.runtime.chunks import Chunk, StageOutput, kept_rows, output_path, read_columns, read_output
from lake_core.runtime.document_stage import judge_chunk, output_key
from lake_core.runtime.markers import read_marker
from lake_core.runtime.stage import stage_key
from lake_core.runtime.statistics import Statistics
from lake_core.stages.dedup.numbering import NumberedChunk
from lake_core.stages.dedup.policy import ACROSS, I64, SAME_ID, U64, WITHIN, Nearness, Policy
from lake_format.storage import Store


def signatures_path(nearness: Nearness, chunk: Chunk) -> str:
    """Signatures are of the chunk as it was screened, so that every dataset shares them."""
    stage = nearness.signatures
    return output_path(chunk.folder, stage.name, output_key(stage_key(stage), chunk.up_to("screened")))


def _stored_signatures(store: Store, nearness: Nearness, chunk: Chunk) -> str:
    stage = nearness.signatures
    return chunk.path(judge_chunk(store, stage, stage_key(stage), "", chunk.up_to("screened")))


def sign(store: Store, nearness: Nearness, chunk: Chunk) -> Chunk:
    _stored_signatures(store, nearness, chunk)
    return chunk


def cost_of_signing(store: Store, nearness: Nearness, chunk: Chunk) -> Statistics:
    """Of signatures that an earlier task has stored."""
    marker = read_marker(store, signatures_path(nearness, chunk).removesuffix(".parquet") + ".json")
    return StageOutput.from_json(marker).statistics if marker else Statistics()


def band_keys(store: Store, chunk: Chunk, nearness: Nearness, rows: I64) -> U64:
    """A row of keys for each of these documents. A key of 0 is none."""
    data, offsets = as_buffers(
        read_output(store, _stored_signatures(store, nearness, chunk), ["bands"], rows)[0].combine_chunks()
    )
    return data[offsets[0] : offsets[-1]].view("<u8").reshape(len(rows), -1)


def target_salts(store: Store, chunk: Chunk, nearness: Nearness, rows: I64) -> U64:
    """What these documents' keys and features have in them for their extra fields and pictures, or 0."""
    return read_output(store, _stored_signatures(store, nearness, chunk), ["targets"], rows)[0].to_numpy()


def read_keys(store: Store, numbered: NumberedChunk, policy: Policy) -> tuple[U64, I64]:
    """Every key of its kept documents, with the document's number. Two that hold a key are in a bucket together."""
    chunk = numbered.chunk
    rows = kept_rows(read_output(store, chunk.path(chunk.top), ["reason"]))
    if not len(rows):
        return np.zeros(0, np.uint64), rows

    def marked(keys: U64, kind: int) -> U64:
        return keys & ~np.uint64(3) | np.uint64(kind)

    columns = [marked(id_numbers(read_columns(store, chunk, ["id"], rows)["id"])[:, :1], SAME_ID)]
    for nearness, kind in ((policy.within[numbered.source], WITHIN), (policy.across, ACROSS)):
        if nearness:
            bands = band_keys(store, chunk, nearness, rows)
            # Salt gives each source, or each of its drops, buckets of its own.
            scope = f"{numbered.source}/{chunk.drop if nearness.per_drop else ''}" if kind == WITHIN else ""
            salted = marked(bands ^ np.uint64(xxhash.xxh3_64_intdigest(scope.encode())), kind)
            columns.append(np.where(bands == 0, bands, salted))
    keys = np.hstack(columns)
    return keys[keys != 0], np.repeat(numbered.first + rows, np.count_nonzero(keys, axis=1))
