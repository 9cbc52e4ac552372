"""What planning a build needs to know about reading files. Importing this loads no parser."""

from collections.abc import Sequence
from dataclasses import dataclass

from lake_core.settings.reading import ReadingSettings

# Raise it whenever `read_documents` gives other rows, or `plan_pieces` other pieces, for the same file.
VERSION = 4

# The reasons that count towards `max_unreadable`: bytes that could not be parsed, and records without the field
# that holds their content. The others are `no_text`, `undecodable`, `too_large`, `not_a_page`, `caption`, `skipped` and
# `erased`. An erased record has no `raw_bytes`, so take the share against the size of the files as they landed.
UNREADABLE = frozenset({"unreadable", "no_field"})
UNDECODABLE = "undecodable"
NO_PICTURE = "no_picture"  # of a conversation whose pictures cannot all be placed
# The column with what a record says about training, joined by commas; or a site's policy, on two lines.
SIGNALS = "signals"
REMARKS = "remarks"  # the column with what a person should hear of; only its counts are stored
GIVEN_SPLIT = "given_split"  # the column with the split that a file landed with, if any
POLICIES, HELD_OUT = "policies", "held_out"  # among a chunk's counts: sites' policies, and documents of a given split
SCORES = ("perplexity", "quality_score")  # which a document keeps from its parent, if its text is the same
HELD = "held"  # the reason of a record that waits for a person's decision

IMAGE_SUFFIXES = frozenset({"avif", "bmp", "gif", "heic", "jfif", "jpe", "jpeg", "jpg", "png", "tif", "tiff", "webp"})
# Files that describe the image of the same name, the likeliest to hold its caption first.
SIDECAR_SUFFIXES = ("txt", "caption", "json", "cls")

_PARSERS = (
    *("fastwarc", "lxml", "mwparserfromhell", "orjson", "pypdf", "pypdfium2", "python-calamine"),
    *("ftfy", "mammoth", "striprtf", "xlrd", "resiliparse", "selectolax"),
)
_SKIPPED_NAMES = frozenset(
    {"_success", "_metadata", "_common_metadata", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}
    | {"md5sums", "sha1sums", "sha256sums", "sha512sums"}
)
_SKIPPED_FOLDERS = frozenset({"__macosx", "__pycache__", "_temporary", ".git", ".hg", ".svn", ".ipynb_checkpoints"})


@dataclass(frozen=True)
class RecordRange:
    """A range of a file's records. The default is the whole file."""

    first_record: int = 0
    end_record: int | None = None  # one past the last; None reads to the end
    # Where those records lie in the file as it landed. A file that erasure rewrote is entered by record number.
    first_byte: int = 0
    end_byte: int | None = None
    first_line: int = 1  # for messages


@dataclass(frozen=True)
class Draws:
    """A sample of a file: the records that begin within some ranges of its bytes."""

    ranges: tuple[tuple[int, int], ...]  # ascending, and apart
    reach: int  # the bytes to read of a file that can be read only from its start
    numbered: bool = False  # whether records must have their true numbers, which rules out seeking


def libraries(settings: ReadingSettings) -> tuple[str, ...]:
    """The distributions whose versions shape the documents."""
    return (*_PARSERS, "trafilatura") if settings.extractor == "trafilatura" else _PARSERS


def is_skipped(name: str) -> bool:
    """Whether a path is one that operating systems, editors and job runners leave beside the data."""
    *folders, base = name.lower().split("/")
    return (
        base in _SKIPPED_NAMES
        or base.startswith((".", "~$", "_started_", "_committed_"))
        or base.endswith((".crc", ".md5", ".sha1", ".sha256", ".sha512", "_$folder$", ":zone.identifier"))
        or not _SKIPPED_FOLDERS.isdisjoint(folders)
    )


def suffix_of(name: str) -> str:
    """The last suffix in lower case, without its dot."""
    _, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def sample_of(name: str) -> str:
    """What an image's path shares with its sidecars: `a/1` for `a/1.jpg`, `a/1.txt` and `a/1.jpg.json`."""
    while (suffix := suffix_of(name)) in IMAGE_SUFFIXES or suffix in SIDECAR_SUFFIXES:
        name = name.rpartition(".")[0]
    return name


def pair_sidecars(names: Sequence[str]) -> dict[int, list[int]]:
    """For each image among a drop's paths, the positions of all its sidecars. They are erased together."""
    sidecars: dict[str, list[int]] = {}
    for wanted in SIDECAR_SUFFIXES:
        for position, name in enumerate(names):
            if suffix_of(name) == wanted:
                sidecars.setdefault(sample_of(name), []).append(position)
    pairs = {}
    for position, name in enumerate(names):
        if suffix_of(name) in IMAGE_SUFFIXES:
            # `1.png.txt` belongs to `1.png` alone, and `1.txt` to `1.jpg` too.
            own = [n for n in sidecars.get(sample_of(name), ()) if _may_describe(names[n], name)]
            if own:
                pairs[position] = own
    return pairs


def _may_describe(sidecar: str, image: str) -> bool:
    stem = sidecar.rpartition(".")[0]
    return stem == image or suffix_of(stem) not in IMAGE_SUFFIXES


def pair_captions(names: Sequence[str]) -> dict[int, int]:
    """For each image among a drop's paths, the position of the file with its caption.

    Pass the sidecar to `read_documents` as a file of its own too: it gets the reason `caption`.
    """
    return {image: found[0] for image, found in pair_sidecars(names).items() if suffix_of(names[found[0]]) != "cls"}
