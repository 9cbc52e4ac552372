"""A version's documents, conversations or packed rows as a Hugging Face IterableDataset."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

from lake_format.errors import MissingExtraError, UsageError
from lake_format.schema import IMAGES, TRAIN_SPLIT
from lake_reader import conversations
from lake_reader.arguments import check_numbered
from lake_reader.launch import rank_in_job
from lake_reader.version import Version

try:
    import datasets
except ModuleNotFoundError as error:
    raise MissingExtraError.of_package("datasets", "lake_reader.huggingface") from error

__all__ = ["conversation_dataset", "document_dataset", "row_dataset"]

_Examples = Callable[[Any], Iterator[dict[str, Any]]]  # from batches of documents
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
    options = {"columns": columns, "split": split, "shuffle": shuffle, "seed": seed}
    features = datasets.Features.from_arrow_schema(version._pinned().documents(columns, split, seed=seed).schema)
    return _dataset(version, options, None, features)


def conversation_dataset(
    version: Version, form: str = "messages", split: str | None = TRAIN_SPLIT, *, shuffle: bool = True, seed: int = 0
) -> Any:
    """The conversations that have this form: "pairs" for DPO, "labelled" for KTO, "prompts" for RL, or "messages"."""
    conversations.check_form(version.manifest, form)
    pictures = [IMAGES] * _has_pictures(version)
    columns = [*conversations.COLUMNS, "metadata", *pictures]
    options = {"columns": columns, "split": split, "shuffle": shuffle, "seed": seed}

    def gives_any(examples: _Examples) -> bool:
        return next(examples(version._pinned().documents(columns, split)), None) is not None

    examples: _Examples = partial(conversations.examples, form=form)
    if form == "prompts":
        keys = conversations.reward_columns(version._pinned().documents(["metadata"], split))
        examples = partial(conversations.prompts, columns=keys)
    elif form == "messages" and not gives_any(examples):
        examples = partial(conversations.examples, form=form, unanswered=True)
    if not gives_any(examples):
        raise UsageError(
            f"No conversation of {version.name} has the form {form!r}. "
            "Pairs need `rejected` answers, and labelled ones a `label`."
        )
    if form == "prompts":
        return _dataset(version, options, examples, None)  # the library's JSON feature would round an answer
    turns = datasets.List(datasets.Json())
    own = {name: datasets.Value("bool") if name == "label" else turns for name in conversations.FORMS[form]}
    own |= {name: datasets.List(datasets.Image()) for name in pictures}
    features = datasets.Features({"id": datasets.Value("string"), **own, "tools": datasets.Value("string")})
    return _dataset(version, options, examples, features)


def _has_pictures(version: Version) -> bool:
    """TRL takes a dataset with the column for one of pictures, and then needs a vision model."""
    if not version.manifest.has_picture_column:
        return False
    if not any(len(batch[0].drop_null()) for batch in version._pinned().documents([IMAGES], None)):
        return False
    if not find_spec("PIL"):
        raise MissingExtraError.of_package("pillow", "Reading conversations with pictures")
    return True


def row_dataset(version: Version, seq_len: int, global_batch: int, **options: Any) -> Any:
    """An endless `RowDataset`, for TRL's SFTTrainer, which takes no other kind of dataset. It needs PyTorch."""
    from lake_reader.torch import RowDataset

    rows = RowDataset(version, seq_len, global_batch, **{"epochs": None, **options, "as_dict": True})
    dataset = datasets.IterableDataset.from_generator(lambda: iter(rows))  # arguments would be copied
    dataset._lake_rows = rows  # for LakeCallback, which moves it to the step of a resume
    return dataset


def _dataset(version: Version, options: dict[str, Any], examples: _Examples | None, features: Any) -> Any:
    check_numbered(version.manifest, version._opened.numbered, rank_in_job().get("world_size", 1))
    count = max(1, min(_MOST_SHARES, version.manifest.bytes // _SHARE_BYTES))
    # A list among the arguments is what the library takes for shards.
    arguments = {"version": version._pinned(), "options": options, "examples": examples, "shares": list(range(count))}
    return datasets.IterableDataset.from_generator(_rows, features, gen_kwargs=arguments | {"count": count})


def _rows(
    version: Version, options: dict[str, Any], examples: _Examples | None, shares: list[int], count: int
) -> Iterator[dict[str, Any]]:
    batches = (batch for share in shares for batch in version.documents(**options, rank=share, world_size=count))
    yield from examples(batches) if examples else (row for one in batches for row in one.to_pylist())
