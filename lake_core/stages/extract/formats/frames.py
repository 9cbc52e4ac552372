"""A table saved as one JSON object: in pandas' layouts, or as COCO's captions."""

from collections import defaultdict
from typing import Any

from lake_core.stages.extract.fields import CONTENT_NAMES, fold
from lake_core.stages.extract.records import RawRecord, skipped
from lake_core.stages.extract.values import to_json

Row = dict[str, Any]


def records_in(value: Row, size: int) -> list[RawRecord] | None:
    """None if the object is itself a record."""
    rest: Row = {}
    if _are_objects(value.get("images")) and _are_objects(value.get("annotations")):
        rows = _coco(value["images"], value["annotations"])
        rest = {name: item for name, item in value.items() if name not in ("images", "annotations")}
    else:
        rows = _pandas(value)
    if not rows:
        return None
    records = [RawRecord("row", max(1, size // len(rows)), fields=row) for row in rows]
    return records + [skipped("the fields around the records", to_json(rest).encode())] * bool(rest)


def _are_objects(items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) for item in items)


def _coco(images: list[Row], annotations: list[Row]) -> list[Row] | None:
    """A row for each picture, with all of its annotations."""
    if not all("file_name" in image for image in images) or not all("caption" in one for one in annotations):
        return None
    described = defaultdict(list)
    for one in annotations:
        described[str(one.get("image_id"))].append(one)
    rows = []
    for image in images:
        own = described.pop(str(image.get("id")), [])
        rows.append(image | {"caption": own[0]["caption"] if own else "", "annotations": own})
    return rows + [one for own in described.values() for one in own]


def _pandas(value: Row) -> list[Row] | None:
    names, data = value.get("columns"), value.get("data")
    if value.keys() == {"schema", "data"} and _are_objects(data):
        return data
    if value.keys() <= {"columns", "index", "data"} and isinstance(names, list) and isinstance(data, list):
        if not all(isinstance(row, list) and len(row) == len(names) for row in data) or _repeats(names):
            return None
        rows = [dict(zip(map(str, names), row, strict=True)) for row in data]
        index = value.get("index")
        has_index = isinstance(index, list) and len(index) == len(rows)
        return list(map(_with_index, map(str, index), rows)) if has_index and index else rows
    if not _are_objects(list(value.values())):
        return None
    outer, inner = value.keys(), next(iter(value.values())).keys()
    if not _names_content(outer) and (all(map(str.isdigit, outer)) or all(map(_names_content, value.values()))):
        is_table = len(outer) > 1 or all(map(str.isdigit, outer))
        return [_with_index(key, row) for key, row in value.items()] if is_table else None
    is_frame = all(map(str.isdigit, inner)) or (len(outer) > 1 and _names_content(outer))
    if is_frame and all(column.keys() == inner for column in value.values()):
        return [_with_index(key, {name: column[key] for name, column in value.items()}) for key in inner]
    return None


def _repeats(names: list[Any]) -> bool:
    return len(set(map(str, names))) < len(names)


def _names_content(names: Any) -> bool:
    return not CONTENT_NAMES.isdisjoint(map(fold, names))


def _with_index(key: str, row: Row) -> Row:
    """Under the name that pandas' `table` layout gives it."""
    return {"index": key} | row
