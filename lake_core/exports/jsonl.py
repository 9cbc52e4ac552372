"""JSON Lines: every column but `tokens` and their mask. Images are base64."""

from pathlib import Path

from lake_core.exports.rows import Rows, in_files, to_json
from lake_format.schema import LOSS_MASK


def write(rows: Rows, folder: Path) -> None:
    lines = (
        to_json({k: v for k, v in record.items() if k not in ("tokens", LOSS_MASK)}) + b"\n"
        for record in rows.records()
    )
    for number, some in in_files(lines):
        with open(folder / f"part-{number:05d}.jsonl", "wb") as file:
            file.writelines(some)
