"""Landing files, folders and URLs from outside the lake. The originals are left alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lake_core.base.drop import Drop
from lake_core.base.drop_names import name_from_time
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.base.words import plural
from lake_core.lake import Lake
from lake_core.landing import hub
from lake_core.landing.cards import CardError
from lake_core.landing.copies import Incoming
from lake_core.landing.dataset_folders import Folder, described, doubtful
from lake_core.landing.drops import check_target, land
from lake_core.landing.given import tell_given, under_settings
from lake_core.landing.paths import tree_at
from lake_core.landing.patterns import EXCLUDED, HIDDEN, IGNORED, NOT_INCLUDED, Patterns
from lake_core.stages.extract.contract import is_skipped
from lake_format.errors import UsageError
from lake_format.names import check_name
from lake_format.storage import open_store

_LEFT_OUT = {
    HIDDEN: "Hidden and marker files skipped",
    IGNORED: "Left out by .gitignore, which --no-gitignore turns off",
    EXCLUDED: "Left out by --exclude",
    NOT_INCLUDED: "Left out for matching no --include",
}


@dataclass(frozen=True)
class Found:
    """A drop that is ready to land."""

    source: str
    drop: str
    files: Sequence[Incoming]
    left_out: Mapping[str, Sequence[str]]  # paths by cause; a folder's ends in `/`, and stands for all that it holds
    in_place: bool

    def land(self, lake: Lake, engine: Engine | None = None) -> Drop | None:
        return land(lake, self.source, self.drop, self.files, engine, in_place=self.in_place)


def ingest(
    lake: Lake,
    source: str,
    paths: Sequence[str],
    drop: str | None = None,
    engine: Engine | None = None,
    *,
    in_place: bool = False,
) -> Drop | None:
    return find(lake, source, paths, drop, in_place=in_place).land(lake, engine)


def find(
    lake: Lake,
    source: str,
    paths: Sequence[str],
    drop: str | None = None,
    *,
    in_place: bool = False,
    patterns: Patterns | None = None,
    split: str | None = None,
) -> Found:
    """It writes nothing, and logs what it leaves out and what it infers."""
    drop, settings = name_from_time() if drop is None else drop, lake.settings.source(source)
    check_target(lake, source, drop)
    if split is not None:
        check_name(split, "split")
    folders, causes = _folders(lake, paths, patterns or Patterns())
    try:
        files = _named_apart(described(folders, is_code=settings.kind == "code", split=split))
    except CardError as error:
        raise CardError(f"{error} Mend it, or name the split of all the files with --split.") from None
    left_out = {cause: [path for path in causes if causes[path] == cause] for cause in _LEFT_OUT}
    for cause, own in left_out.items():
        if own:
            log.info("%s: %s, such as %s.", _LEFT_OUT[cause], _counted(own), own[0])
    if all(file.describes for file in files):
        raise UsageError(f"There are no data files in {', '.join(paths)}.")
    if in_place:
        _check_registrable(lake, files)
    tell_given(files, "this drop", settings)
    if split is None:
        _tell_of_override(files, folders[0].name if len(folders) == 1 else "")
    return Found(source, drop, under_settings(files, settings), left_out, in_place)


def _folders(lake: Lake, paths: Sequence[str], patterns: Patterns) -> tuple[list[Folder], dict[str, str]]:
    """With the cause for each path that is left out."""
    folders = []
    causes: dict[str, str] = {}
    for path in dict.fromkeys(paths):
        _refuse_the_lake(lake, path)
        tree = tree_at(path, patterns)
        prefix = f"{tree.name}/" if tree.name and len(paths) > 1 else ""
        hidden = {file.name: HIDDEN for file in tree.files if is_skipped(prefix + file.name)}
        causes |= {prefix + name: cause for name, cause in (tree.left_out | hidden).items()}
        files = [file for file in tree.files if file.name not in hidden]
        folders.append(Folder(tree.name, files, prefix, tree.is_dataset, tree.left_out))
    return folders, causes


def _counted(paths: Sequence[str]) -> str:
    folders = sum(path.endswith("/") for path in paths)
    counts = {"file": len(paths) - folders, "folder": folders}
    return " and ".join(plural(count, noun) for noun, count in counts.items() if count)


def _tell_of_override(files: Sequence[Incoming], folder: str) -> None:
    if held := next((file for file in files if file.split), None):
        log.info("%s is in %s, for one. `--split NAME` puts all the files in one split.", held.name, held.split)
    if names := doubtful(files, folder):
        log.warning(
            "Named like a held-out split, but taken as training data: %s, such as %s. To hold a file out, land it on "
            "its own with `--split NAME`.",
            *(_counted(names), names[0]),
        )


def _check_registrable(lake: Lake, files: Sequence[Incoming]) -> None:
    if not all(file.place for file in files):
        raise UsageError("A build cannot read from the Hugging Face Hub. Land the dataset without --in-place.")
    zones = tuple(f"{store.url()}/" for _, store in lake.zones)
    for store, key in filter(None, (file.place for file in files)):
        if (url := store.url(key)).startswith(zones):
            raise UsageError(f"{url} is in one of the lake's zones, which may delete it. Land it without --in-place.")
        if url != url.encode(errors="replace").decode():
            raise UsageError(f"The path {url!a} is not valid UTF-8. Rename it, or land it without --in-place.")


def _refuse_the_lake(lake: Lake, path: str) -> None:
    if path.startswith(hub.SCHEME):
        return
    if "://" in path:
        url = open_store(path).url().rstrip("/")  # a place in Azure has two spellings
        holds_it = any(f"{store.url()}/".startswith(f"{url}/") for _, store in lake.zones)
    else:
        holds_it = lake.folder.is_relative_to(Path(path).expanduser().resolve())
    if holds_it:
        raise UsageError(f"{path} holds the lake itself. Name the files or the folders of data within it.")


def _named_apart(files: Sequence[Incoming]) -> list[Incoming]:
    """Files from different folders can share a name; the later ones go under `2/`, `3/` and so on."""
    seen: Counter[str] = Counter()
    named = []
    for file in files:
        seen[file.name] += 1
        named.append(file if seen[file.name] == 1 else replace(file, name=f"{seen[file.name]}/{file.name}"))
    return named
