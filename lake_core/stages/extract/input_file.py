"""A file as `read_documents` takes it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO

from lake_core.base.listing import EDITION
from lake_core.stages.extract.captions import Lookup
from lake_core.stages.extract.contract import Draws, RecordRange
from lake_core.stages.extract.picture_files import PictureFiles


@dataclass(frozen=True)
class InputFile:
    number: int  # within its drop
    name: str  # the path within its drop
    size: int
    open: Callable[[], BinaryIO]  # gives a seekable file, which the reader closes
    piece: RecordRange | None = None
    caption: Callable[[], BinaryIO] | None = None  # opens the sidecar that `pair_captions` chose for an image
    draws: Draws | None = None
    edition: int = EDITION
    describes: bool = False  # it is a dataset's card or the like, and no document
    caption_suffix: str = ""
    lookup: Lookup | None = None  # of an image: the tables that may have its caption
    is_caption: bool = False  # it is a sidecar or such a table
    pictures: PictureFiles = field(default_factory=PictureFiles)  # of its drop, if it may hold conversations
