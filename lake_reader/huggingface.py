"""A version's documents as a Hugging Face IterableDataset."""

from collections.abc import Iterator, Sequence
from typing import Any

from lake_format.errors import MissingExtraError
from lake_format.schema import TRAIN_SPLIT
from lake_reader.arguments import check_numbered
from lake_reader.launch import rank_in_job
from lake_reader.version import Version

try:
    import datasets
except ModuleNotFoundError as error:
    raise MissingExtraError.of_package("datasets", "lake_reader.huggingface") from error

__all__ = ["document_dataset"]

_MOST_SHARES = 1024
_SHARE_BYTES = 64 << 20


def document_dataset(
    version: Version,
    columns: Sequence[str] | None = None,
    split: str | None = TRAIN_SPLIT,
    *,
    shuffle: bool = False,
    seed: int = 0,
) -> Any:
    """Each document once, as with `Version.documents`. Workers and `split_dataset_by_node` divide it among them."""
    check_numbered(version.manifest, version._opened.numbered, rank_in_job().get("world_size", 1))
    pinned = version._pinned()
    options = {"columns": columns, "split": split, "shuffle": shuffle, "seed": seed}
    features = datasets.Features.from_arrow_schema(pinned.documents(columns, split, seed=seed).schema)
    count = max(1, min(_MOST_SHARES, version.manifest.bytes // _SHARE_BYTES))
    # A list among the arguments is what the library takes for shards.
    arguments = {"version": pinned, "options": options, "shares": list(range(count)), "count": count}
    return datasets.IterableDataset.from_generator(_documents, features, gen_kwargs=arguments)


def _documents(version: Version, options: dict[str, Any], shares: list[int], count: int) -> Iterator[dict[str, Any]]:
    for share in shares:
        for batch in version.documents(**options, rank=share, world_size=count):
            yield from batch.to_pylist()
