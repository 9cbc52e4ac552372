"""Loose pictures, and the files and rows that describe them."""

from collections import defaultdict
from collections.abc import Container
from functools import partial

from lake_core.erasure.holdings import Holding
from lake_core.stages.extract.captions import Table, plan_lookups
from lake_core.stages.extract.contract import pair_sidecars

Caption = tuple[int, int | None]  # a file's number, and a row's in it, or None for all of a sidecar


def captions_of(holding: Holding, damaged: Container[int]) -> dict[int, list[Caption]]:
    """By each picture's number."""
    files, names = holding.files, [file.name for file in holding.files]

    def table(number: int) -> Table | None:
        file = files[number]
        if number in damaged:
            return None
        # A file in the inbox has no hash yet, and its rows are cached by what else tells it apart.
        content = file.sha256 or f"{holding.store.url(file.key)} {file.bytes} {file.modified}"
        return Table(number, file.name, content, file.edition, partial(file.open, holding.store))

    captions: defaultdict[int, list[Caption]] = defaultdict(list)
    for image, sidecars in pair_sidecars(names).items():
        captions[image] += [(number, None) for number in sidecars]
    for image, lookup in plan_lookups(names, table).items():
        captions[image] += [(number, row.number) for number, row in lookup.rows(names[image])]
    return dict(captions)


def pictures_of(captions: dict[int, list[Caption]]) -> dict[Caption, list[int]]:
    """A caption can be of several, as `1.txt` is of `1.jpg` and `1.png`."""
    pictures = defaultdict(list)
    for image, own in captions.items():
        for caption in own:
            pictures[caption].append(image)
    return dict(pictures)
