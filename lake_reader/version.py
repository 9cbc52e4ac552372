"""Opening a published version."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lake_format.errors import UsageError
from lake_format.manifest import Manifest, Shard, TokenizerInfo, summands
from lake_format.names import Ref
from lake_format.published import Published
from lake_format.schema import TRAIN_SPLIT
from lake_reader.arguments import whole_number
from lake_reader.cache import Cache
from lake_reader.documents import DocumentSettings, DocumentStream
from lake_reader.fetch import TIMEOUT
from lake_reader.images import ImageOptions, ImageStream
from lake_reader.location import Location, find_published
from lake_reader.opened import ObserverFactory, Opened
from lake_reader.parts import check_split, parts_of
from lake_reader.settings import ReadOptions, StreamSettings
from lake_reader.stream import TokenStream
from lake_reader.upstream import upstreams_of
from lake_reader.watch import check_all_live

_IN_A_RUN = "Open it with `run.open(...)`, inside `with training_run(...) as run`."


def open_version(
    ref: str,
    lake: Location | None = None,
    *,
    cache: Location | None = None,
    cache_size: int | str = "50GB",
    follow_erasures: bool = False,
    public_key: Location | bytes | None = None,
) -> "Version":
    """Open `web@3`, or `web` for the latest live version.

    `lake` is a lake folder, a storage root or a published zone; by default LAKE_HOME, else the current folder.
    `cache` is a local folder that keeps up to `cache_size` of what is read. Processes and jobs may share it.
    With `follow_erasures`, a version that an erasure replaced stands for its successor, here and in its streams.
    With `public_key`, PEM or the path of its file, a version that this key has not signed is refused.
    """
    published = find_published(lake, public_key)
    return open_published(
        published, ref, None if cache is None else Cache.at(cache, cache_size, published), follow_erasures
    )


def open_published(
    published: Published, ref: Ref | str, cache: Cache | None = None, follow_erasures: bool = False
) -> "Version":
    """For callers that have the published zone already."""
    ref = Ref.parse(ref) if isinstance(ref, str) else ref
    if cache:
        cache.drop_withdrawn(published)
    manifest = published.manifest(published.successor(ref) if follow_erasures else ref)
    opened = Opened(published, manifest, parts_of(published, manifest), ref.number is not None, cache)
    check_all_live(published, opened.manifests())
    for upstream in upstreams_of(published, opened.manifests()):
        upstream.check()
    return Version(opened, follow_erasures)


class Version:
    """A published version or mix. It holds no file or connection, so it can be pickled and used after a fork."""

    def __init__(self, opened: Opened, follow_erasures: bool = False) -> None:
        self._opened, self._follows = opened, follow_erasures

    @property
    def manifest(self) -> Manifest:
        return self._opened.manifest

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @property
    def tokenizer(self) -> TokenizerInfo | None:
        return self._opened.parts[0].manifest.tokenizer

    @property
    def splits(self) -> list[str]:
        return sorted({shard.split for part in self._opened.parts for shard in summands(part.manifest.shards)})

    def tokens(
        self,
        seq_len: int,
        global_batch: int,
        *,
        seed: int = 0,
        epochs: int | None = 1,
        rank: int = 0,
        world_size: int = 1,
        start_step: int | None = None,
        split: str = TRAIN_SPLIT,
        packing: str = "concat",
        long_documents: str = "split",
        boundaries: bool = False,
        as_dict: bool = False,
        follow_erasures: bool = False,
        verify: bool = True,
        timeout: float = TIMEOUT,
    ) -> TokenStream:
        """Shuffled, packed batches: uint16 or uint32 arrays of shape (global_batch // world_size, seq_len).

        The ranks' batches, joined in rank order, are the same at every `world_size`. `epochs=None` never ends.
        With `boundaries`, each batch is a `PackedBatch`; with `as_dict`, int64 `input_ids`, `labels` and
        `position_ids`. With `follow_erasures`, a withdrawn version's stream goes on with its successor. `timeout` is
        the longest wait for storage, in seconds. `start_step` is 0 by default, or where a mix continues a run.
        `packing="best_fit"` cuts no document that fits a row; `long_documents` says what becomes of the others.
        """
        if boundaries and as_dict:
            raise UsageError("Choose `boundaries` or `as_dict`. A document begins where `position_ids` is 0.")
        settings = StreamSettings(
            seq_len=seq_len,
            global_batch=global_batch,
            seed=seed,
            split=split,
            packing=packing,
            long_documents=long_documents,
        )
        options = ReadOptions(
            epochs=epochs,
            rank=rank,
            world_size=world_size,
            form="dict" if as_dict else "boundaries" if boundaries else "tokens",
            follow_erasures=follow_erasures or self._follows,
            verify=verify,
            timeout=timeout,
        )
        stream = TokenStream(self._opened, settings, options, start_step)
        if not as_dict and any(part.manifest.provenance.get("chat_template") for part in self._opened.parts):
            warnings.warn(f"{self.name} has loss masks, which only `as_dict=True` gives, as `labels`.", stacklevel=2)
        if self._opened.observe is None:
            self._outside_a_run("Tokens")
        return stream

    def images(
        self,
        size: int | tuple[int, int] = 224,
        *,
        global_batch: int,
        seed: int = 0,
        epochs: int | None = 1,
        rank: int = 0,
        world_size: int = 1,
        start_step: int | None = None,
        split: str = TRAIN_SPLIT,
        crop: str = "center",
        flip: bool = False,
        columns: Sequence[str] | None = None,
        decode: bool = True,
        threads: int | None = None,
        follow_erasures: bool = False,
        timeout: float = TIMEOUT,
    ) -> ImageStream:
        """Shuffled batches of pictures, as dicts. `images` is upright uint8 RGB, of shape (rows, height, width, 3).

        `size` is a side, or (height, width). `crop="random"` and `flip` are seeded. A batch also has `id`, `present`,
        which is false where a picture was erased, and `columns`: by default `text` and the attached labels.
        With `decode=False`, `images` is a list of the files' bytes. The other arguments are those of `tokens`.
        """
        wanted = ImageOptions(size=size, columns=columns, decode=decode, threads=threads, crop=crop, flip=flip)
        settings = StreamSettings(unit="images", seq_len=1, global_batch=global_batch, seed=seed, split=split)
        follows = follow_erasures or self._follows
        options = ReadOptions(epochs=epochs, rank=rank, world_size=world_size, follow_erasures=follows, timeout=timeout)
        stream = ImageStream(self._opened, settings, options, start_step, wanted)
        if self._opened.observe is None:
            self._outside_a_run("Pictures")
        return stream

    def validation_images(
        self,
        size: int | tuple[int, int] = 224,
        *,
        global_batch: int,
        split: str = "validation",
        rank: int = 0,
        world_size: int = 1,
        columns: Sequence[str] | None = None,
        decode: bool = True,
        threads: int | None = None,
        timeout: float = TIMEOUT,
    ) -> dict[str, ImageStream]:
        """For each source, named as in `validation`, a stream of every picture that it has in the split, once.

        Batches are as those of `images`. The last is padded with rows that are not `present`.
        """
        wanted = ImageOptions(size=size, columns=columns, decode=decode, threads=threads)
        settings = StreamSettings(unit="images", seq_len=1, global_batch=global_batch, split=split)
        options = ReadOptions(
            epochs=1, rank=rank, world_size=world_size, follow_erasures=self._follows, timeout=timeout
        )
        streams = {name: ImageStream(self._opened, own, options, 0, wanted) for name, own in self._by_source(settings)}
        if self._opened.observe is None:
            self._outside_a_run("Pictures")
        return streams

    def validation(
        self,
        seq_len: int,
        global_batch: int,
        *,
        split: str = "validation",
        packing: str = "concat",
        long_documents: str = "split",
        rank: int = 0,
        world_size: int = 1,
        timeout: float = TIMEOUT,
    ) -> dict[str, TokenStream]:
        """For each source, a stream of every token that it has in the split, once and in a fixed order.

        Batches are as with `as_dict`. The last is padded, with labels of -100. Where several parts of a mix have a
        source, its name is followed by `#` and the part's number, from 1.
        """
        settings = StreamSettings(
            seq_len=seq_len, global_batch=global_batch, split=split, packing=packing, long_documents=long_documents
        )
        options = ReadOptions(
            epochs=1,
            rank=rank,
            world_size=world_size,
            form="dict",
            follow_erasures=self._follows,
            timeout=timeout,
        )
        streams = {name: TokenStream(self._opened, own, options, 0) for name, own in self._by_source(settings)}
        if self._opened.observe is None:
            self._outside_a_run("Tokens")
        return streams

    def documents(
        self,
        columns: Sequence[str] | None = None,
        split: str | None = TRAIN_SPLIT,
        *,
        batch_size: int = 512,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start_step: int = 0,
    ) -> DocumentStream:
        """Each document once, over all ranks, as `pyarrow.RecordBatch`es. `split=None` reads every split.

        Attached labels are columns like any other; `copies` comes only if it is named.
        A mix gives all of its parts' documents; weights apply to tokens.
        """
        seed, epoch = whole_number("seed", seed), whole_number("epoch", epoch, 0)
        settings = DocumentSettings(split=split, shuffle=bool(shuffle), seed=seed, epoch=epoch)
        if self._opened.observe is None:
            self._refuse_outside_a_run()
        stream = DocumentStream(self._opened, settings, columns, batch_size, rank, world_size, start_step)
        if self._opened.observe:
            self._opened.observe.documents_opened(self.manifest, split)
        return stream

    def _by_source(self, settings: StreamSettings) -> Iterator[tuple[str, StreamSettings]]:
        """The name and the settings of each validation stream."""
        check_split(self.name, self._opened.parts, settings.split)
        found = [
            (number, source)
            for number, part in enumerate(self._opened.parts)
            for source in sorted({one.source for one in summands(part.manifest.shards) if one.split == settings.split})
        ]
        parts_with = Counter(source for _, source in found)
        for part, source in found:
            name = source if parts_with[source] == 1 else f"{source}#{part + 1}"
            yield name, replace(settings, source=source, part=part)

    def _outside_a_run(self, what: str) -> None:
        self._refuse_outside_a_run()
        warnings.warn(
            f"{what} of {self.name} are read outside a training run, so no lineage is kept. {_IN_A_RUN}", stacklevel=3
        )

    def _refuse_outside_a_run(self) -> None:
        if not self._opened.on_record and self._opened.published.info().require_run:
            raise UsageError(f"This lake has `require_run`, so {self.name} is read only by a training run. {_IN_A_RUN}")

    def _on_record(self) -> "Version":
        """For the lake's own commands, which record what they read in another way."""
        return Version(replace(self._opened, on_record=True), self._follows)

    def _pinned(self) -> "Version":
        """For shares of it that one process has agreed on."""
        return Version(replace(self._opened, numbered=True), self._follows)

    def _shards(self, split: str | None) -> Iterator[tuple[int, Shard]]:
        """In the order of `documents`, each with the number of its part."""
        return ((number, shard) for number, part in enumerate(self._opened.parts) for shard in part.shards(split))

    def _only(self, shards: Sequence[tuple[int, Shard]]) -> "Version":
        """With some of its `_shards` and every column, so that a worker reads their documents and lists no others."""
        parts = tuple(
            replace(part, manifest=replace(part.manifest, shards=tuple(one for at, one in shards if at == number)))
            for number, part in enumerate(self._opened.parts)
        )
        return Version(replace(self._opened, manifest=replace(self.manifest, shards=()), parts=parts), self._follows)

    def _observed_by(self, observe: ObserverFactory) -> "Version":
        """The same version, whose streams of tokens and pictures each report to an observer."""
        return Version(replace(self._opened, observe=observe), self._follows)

    def __repr__(self) -> str:
        return f"<Version {self.name}: {self.manifest.documents:,} documents, {self.manifest.tokens:,} tokens>"
