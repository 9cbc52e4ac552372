"""Finding the datasets among a drop's files, and giving each file its split and its licence."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lake_core.base.progress import log
from lake_core.landing.cards import CARD, Card, CardError, license_of, read_card, read_saved
from lake_core.landing.copies import Incoming
from lake_core.landing.split_names import RECORDS, declared_split, exact_split, split_of_path, splits_in
from lake_format.names import TRAIN_SPLIT

_DICT, _INFO, _STATE = "dataset_dict.json", "dataset_info.json", "state.json"
_HUB_NOTES = ".cache/huggingface/"  # what `hf download` leaves
_CODE = re.compile(
    r"\.(c|cc|cpp|cs|go|h|hpp|java|jl|js|jsx|kt|lua|php|py|r|rb|rs|scala|swift|ts|tsx)$|(^|/)(makefile|pyproject.toml)$",
    re.I,
)
# At the top of a dataset. The second kind could be its data, and so counts only beside files of records.
_PAPERS = re.compile(r"(readme|licen[cs]e|citation|notice)(\.(md|txt|cff|bib))?|dataset_(infos?|dict)\.json", re.I)
_TOOLS = re.compile(r"[^/]+\.(ipynb|md|py|sh|yaml|yml)", re.I)
_HELD_OUT = re.compile(r"(?<![a-z])((test|val|dev|eval)(set|data)|h[oe]ld[-_ ]?out)", re.I)

Files = Mapping[str, Incoming]  # by path from the folder in question


@dataclass(frozen=True)
class Folder:
    name: str
    files: Sequence[Incoming]
    prefix: str = ""  # of their names in the drop
    is_dataset: bool = False  # whether the place that it comes from says so
    left_out: Container[str] = ()  # those that do not land. A card among them still speaks for the others


def described(folders: Sequence[Folder], *, is_code: bool, split: str | None = None) -> list[Incoming]:
    """Their files in order, under their names in the drop. `split` is for all, whatever they say.

    A file that is for training has no split, so that a dataset's `splits` draw from it.
    """
    found = [(folder, _datasets_in(folder, is_code, forgiving=split is not None)) for folder in folders]
    others = [folder.prefix + file.name for folder, own in found for file in folder.files if file.name not in own]
    guesses = {} if is_code else _by_names_alone(others)

    def settled(name: str, file: Incoming, known: Incoming | None) -> Incoming:
        if known is None and name in guesses:
            known = replace(file, split=guesses[name]) if guesses[name] else _describing(file)
        file = known or file
        own = None if file.describes else split or file.split
        return replace(file, name=name, split=None if own == TRAIN_SPLIT else own)

    return [
        settled(folder.prefix + file.name, file, own.get(file.name))
        for folder, own in found
        for file in folder.files
        if file.name not in folder.left_out
    ]


def doubtful(files: Sequence[Incoming], within: str = "") -> list[str]:
    """The files of records that go to training by default, under a path that suggests otherwise."""
    unplaced = (file.name for file in files if not (file.split or file.describes or file.declared))
    above = f"{within}/" if exact_split(within) else ""
    named = ((name, split_of_path(name) or split_of_path(above + name)) for name in unplaced if RECORDS.search(name))
    return [name for name, found in named if (found.split != TRAIN_SPLIT if found else _HELD_OUT.search(name))]


def _datasets_in(folder: Folder, is_code: bool, *, forgiving: bool) -> dict[str, Incoming]:
    """The files of those that say what they are: the folder itself, or else the outermost ones within it."""
    notes = {file.name: _describing(file) for file in folder.files if f"/{_HUB_NOTES}" in f"/{file.name}"}
    files = {file.name: file for file in folder.files if file.name not in notes}
    found = _declared(files, folder.name, surely=folder.is_dataset, is_code=is_code, forgiving=forgiving)
    for root, own in () if found or is_code else _inner_folders(files):
        if root + next(iter(own)) not in found:
            inner = _declared(own, root.split("/")[-2], surely=False, is_code=False, forgiving=forgiving)
            found |= {root + name: file for name, file in inner.items()}
    return found | notes


def _inner_folders(files: Files) -> list[tuple[str, Files]]:
    """Those that may be datasets, each before those within it."""
    roots = {name.removesuffix(one) for name in files for one in (CARD, _DICT, _INFO) if name.endswith(f"/{one}")}
    within: dict[str, dict[str, Incoming]] = defaultdict(dict)
    for name in files if roots else ():
        for gap in re.finditer("/", name):
            if name[: gap.end()] in roots:
                within[name[: gap.end()]][name[gap.end() :]] = files[name]
    return [(root, own) for root, own in sorted(within.items()) if any(map(RECORDS.search, own))]


def _declared(files: Files, name: str, *, surely: bool, is_code: bool, forgiving: bool) -> dict[str, Incoming]:
    """Empty unless the folder is a repository with a card, or what `save_to_disk` writes."""
    try:
        card = None
        if CARD in files:
            card = read_card(files[CARD].head(), surely=surely, beside_code=is_code or _is_mostly_code(files))
        is_saved = (_DICT in files or _INFO in files) and any(path.endswith(".arrow") for path in files)
        if not (card or surely or is_saved):
            return {}
        found = _repository(files, card or Card())
        return found | _saved(found, name)
    except CardError as error:
        if not forgiving:
            raise
        log.warning("%s So it gives no licence.", error)
        return {
            path: _describing(file) if _is_saved_paper(path) else file
            for path, file in _repository(files, Card()).items()
        }


def _is_saved_paper(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (_DICT, _INFO, _STATE) or (name.startswith("cache-") and name.endswith(".arrow"))


def _repository(files: Files, card: Card) -> dict[str, Incoming]:
    has_records = any(RECORDS.search(name) and not _PAPERS.fullmatch(name) for name in files)
    found = {}
    for name, file in files.items():
        listed = [one for one in card.listed if one.pattern.match(name)]
        stated = sorted({declared_split(one.split, one.siblings) for one in listed if one.split})
        if _PAPERS.fullmatch(name) or (has_records and not listed and _TOOLS.fullmatch(name)):
            found[name] = _describing(file)
        elif stated:  # what any config holds out is held out
            split = next((split for split in stated if split != TRAIN_SPLIT), TRAIN_SPLIT)
            found[name] = replace(file, split=split, license=card.license, declared=True)
        else:
            named = split_of_path(name) if not has_records or not _CODE.search(name) else None
            found[name] = replace(file, split=named.split if named else None, license=card.license)
    unlisted = sum(
        not (one.declared or one.describes or one.split) and bool(RECORDS.search(n)) for n, one in found.items()
    )
    if unlisted and any(one.split for one in card.listed):
        log.warning(
            "Files of records that the card does not list are training data: %d. `--exclude` leaves them out.", unlisted
        )
    return found


def _saved(files: Files, top: str) -> dict[str, Incoming]:
    """The files of every folder that `datasets` has saved or cached. `top` is the name of the one that holds them."""
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for path in files:
        folder, _, name = path.rpartition("/")
        folders[folder][name] = path
    found = {path: _describing(files[path]) for own in folders.values() if (path := own.get(_DICT, ""))}

    def values(folder: str, name: str) -> dict[str, Any]:
        path = folders.get(folder, {}).get(name)
        return read_saved(files[path].head(), name) if path else {}

    for folder, own in folders.items():
        if _INFO not in own or not any(name.endswith(".arrow") for name in own):
            continue
        above, _, label = folder.rpartition("/")
        state, label = values(folder, _STATE), label or top
        siblings = [*map(str, values(above, _DICT).get("splits") or ())] if folder else []
        # After `train_test_split`, `_split` still names the split that both parts were cut from.
        stated = label if label in siblings or exact_split(label) else state.get("_split")
        if stated == TRAIN_SPLIT and len(named := splits_in(label)) == 1:
            stated = named.pop()
        split = declared_split(stated, siblings) if isinstance(stated, str) else None
        licence = license_of(values(folder, _INFO).get("license"))
        for name, path in own.items():
            file = files[path]
            if _is_saved_paper(name):
                found[path] = _describing(file)
            elif not file.describes:
                placed = replace(file, split=split, declared=True) if split and not file.declared else file
                found[path] = replace(placed, license=file.license or licence)
    return found


def _by_names_alone(names: Sequence[str]) -> dict[str, str | None]:
    """The split of each that has one, and None for each that describes the others.

    With no card to go by, one word in one name is not enough.
    """
    data = [name for name in names if not _PAPERS.fullmatch(name)]
    named = {name: found for name in data if not _CODE.search(name) and (found := split_of_path(name))}
    splits, is_project = {found.split for found in named.values()}, _is_mostly_code(names)
    if splits <= {TRAIN_SPLIT}:
        return {}
    is_whole = 2 * len(named) > len(data) and TRAIN_SPLIT in splits
    is_part = len(named) == len(data) and all(RECORDS.search(name) and not one.rest for name, one in named.items())
    if (is_whole or is_part) and not is_project:
        return dict.fromkeys(filter(_PAPERS.fullmatch, names)) | {name: one.split for name, one in named.items()}
    # Among other things, a folder named `test` proves nothing. A file's own name does, or a twin for training.
    parted = [(name, *name.rpartition("/")[::2]) for name in named if RECORDS.search(name)]
    own = [(name, folder, found) for name, folder, file in parted if (found := split_of_path(file))]
    trained = {(folder, one.rest) for _, folder, one in own if one.split == TRAIN_SPLIT}
    return {
        name: one.split for name, folder, one in own if (folder, one.rest) in trained or not (one.rest or is_project)
    }


def _is_mostly_code(names: Collection[str]) -> bool:
    """A dataset may come with a script or two."""
    code = sum(bool(_CODE.search(name)) for name in names)
    return code > sum(bool(RECORDS.search(name)) for name in names) and 10 * code > len(names)


def _describing(file: Incoming) -> Incoming:
    return replace(file, describes=True, split=None, license=None)
